"""The experiments of Dai et al. (2024), as docs/paper.md describes them. Run it again to go on after a stop."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path

import click
import paper_primed
import paper_run
from paper_primed import PrimedTrainer
from paper_report import PAPER_PX, report
from paper_run import FORMS, PaperTrainer, Run, perform

from geomdrcn.errors import GeomdrcnError
from geomdrcn.files import fingerprint, visible_files
from geomdrcn.model.card import BACKBONES
from geomdrcn.training.folders import ClassFolders, read_class_folders
from geomdrcn.training.recipe import Augmentation, Recipe

log = logging.getLogger("paper")


@dataclass(frozen=True)
class DataSet:
    classes: int
    images: int
    #: The training shares, in percent.
    shares: tuple[int, ...]


DATASETS = {
    "ucmerced": DataSet(21, 2_100, (50, 80)),
    "aid": DataSet(30, 10_000, (20, 50)),
    "whu-rs19": DataSet(19, 1_005, (40, 60)),
    "nwpu-resisc45": DataSet(45, 31_500, (10, 20)),
    "eurosat": DataSet(10, 27_000, (80,)),  # not in the paper; the share is Helber et al.'s
}
FLIPS_AND_ROTATIONS = Augmentation(zoom=0, shift=0, turn=0.3, light=0, cast=0, edge=0)
SETTINGS = {
    "paper": Recipe(30, 16, 5e-4, weight_decay=0, label_smoothing=0, strange=0, augmentation=FLIPS_AND_ROTATIONS),
    "geomdrcn": Recipe(30, 16, 5e-4, strange=0, augmentation=Augmentation(edge=0)),
    "primed": Recipe(30, 16, 1e-3, strange=0, augmentation=Augmentation(zoom=0.4, shift=0.15, edge=0, mix=0.5)),
}


def class_folders(root: Path, name: str) -> ClassFolders:
    """Archives wrap their class folders in others, such as UCMerced_LandUse/Images or 2750."""
    dataset, held = DATASETS[name], {path.parent for path in visible_files(root)}
    parents = [folder.parent for folder in held if folder != root]
    found = sorted({parent for parent in parents if parents.count(parent) == dataset.classes})
    if len(found) != 1:
        raise GeomdrcnError(
            f"{root} has {len(found)} folders with the {dataset.classes} class folders of {name}. "
            "Give the folder that its archive was unpacked into, with no other data in it."
        )
    folders = read_class_folders(found[0].resolve())
    if (count := sum(map(len, folders.images.values()))) != dataset.images:
        log.warning("%s has %d images, and %s as published has %d.", found[0], count, name, dataset.images)
    return folders


def on_cluster(address: str, work_on: Callable[[Run], None], runs: list[Run]) -> None:
    from distributed import Client, as_completed

    with Client(address) as client:
        for module in (paper_run, paper_primed):
            client.upload_file(module.__file__)
        for done, future in enumerate(as_completed(client.map(work_on, runs, pure=False)), 1):
            future.result()
            log.info("%d of %d runs are done.", done, len(runs))


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("dataset", type=click.Choice(list(DATASETS), case_sensitive=False))
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("work", type=click.Path(file_okay=False, resolve_path=True, path_type=Path))
@click.option("--share", "shares", type=click.IntRange(1, 99), multiple=True, help="Percent. Default: the paper's.")
@click.option("--form", "forms", type=click.Choice(list(FORMS)), multiple=True, help="Default: all.")
@click.option("--backbone", type=click.Choice(BACKBONES), default="resnet50")
@click.option("--settings", type=click.Choice(list(SETTINGS)), default="paper")
@click.option("--epochs", type=click.IntRange(1), default=SETTINGS["paper"].epochs)
@click.option(
    "--window",
    "windows",
    type=click.Choice(range(64, 257, 32)),
    multiple=True,
    default=[PAPER_PX],
    help="Pixels. Several share the epochs in order, and the last is scored.",
)
@click.option("--repeats", type=click.IntRange(1), default=10, help="Seeds from 0. A seed also draws the split.")
@click.option("--weights", type=click.Path(exists=True, resolve_path=True, path_type=Path), help="As for `train`.")
@click.option("--device", default="auto")
@click.option("--scheduler", help="A Dask cluster whose workers have one thread each, and see FOLDER and WORK.")
def main(
    dataset: str,
    folder: Path,
    work: Path,
    shares: tuple[int, ...],
    forms: tuple[str, ...],
    backbone: str,
    settings: str,
    epochs: int,
    windows: tuple[int, ...],
    repeats: int,
    weights: Path | None,
    device: str,
    scheduler: str | None,
) -> None:
    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO)
    if len(windows) > epochs:
        raise click.UsageError("Each --window needs an epoch. Give fewer, or more --epochs.")
    try:
        folders, runs = class_folders(folder, dataset), []
        images = [(name, path.name, path.stat().st_size) for name, paths in folders.images.items() for path in paths]
        mark = fingerprint(images, weights and weights.stat().st_size)
        for seed, share, form in product(range(repeats), shares or DATASETS[dataset].shares, forms or FORMS):
            recipe = replace(SETTINGS[settings], epochs=epochs, seed=seed, earlier_sides=windows[:-1])
            recipe = replace(recipe, augmentation=None) if "augmentation" in FORMS[form] else recipe
            runs.append(Run(dataset, share, backbone, form, recipe, windows[-1], mark))
        runs = list(dict.fromkeys(runs))
        waiting = [run for run in runs if not run.file_in(work).exists()]
        (work / "runs").mkdir(parents=True, exist_ok=True)
        trainer = PrimedTrainer if settings == "primed" else PaperTrainer
        work_on = partial(
            perform, trainer=trainer, folders=folders, work=work, device=device, weights=weights, progress=not scheduler
        )
        if scheduler:
            on_cluster(scheduler, work_on, waiting)
        else:
            for number, run in enumerate(waiting, 1):
                log.info("Run %d of %d: %s, seed %d", number, len(waiting), run.group, run.recipe.seed)
                work_on(run)
        name = "-".join(map(str, (dataset, backbone, settings, epochs, *windows)))
        click.echo(report(runs, work, work / name, device))
    except GeomdrcnError as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
