"""Time the commands on their own: python workflows/benchmark_speed.py DATA WORK [PART]...

With --device cuda, this is the GPU benchmark. The scenes are DATA/scenes/brig.tif, repeated.
"""

import json
import statistics
import time
from contextlib import closing
from pathlib import Path

import click
import geopandas
import numpy as np
import rasterio
import shapely
from affine import Affine
from measuring import GEOMDRCN, data_argument, machine, measure, measure_map, network_alone, windows_of, work_argument
from scenes import UTM, WINDOW_SOURCE_PX, invented_map, jpeg_scene

from geomdrcn.imagery.reader import Reader
from geomdrcn.imagery.source import Overrides
from geomdrcn.mapping.plan import make_plan
from geomdrcn.products.geopackage import write_frame
from geomdrcn.surveying.zones import Zones


def start(data: Path, work: Path, device: str) -> None:
    sample = Path(__file__).parents[1] / "sample_data/eastern_shore.tif"
    for name, run in {
        "--help": lambda: measure(*GEOMDRCN, "--help"),
        "a warm map of the sample": lambda: measure_map(sample, work / "sample", "--device", device),
    }.items():
        click.echo(f"{name}: {statistics.median([run().seconds for _ in range(4)][1:]):.2f} s")


def large(data: Path, work: Path, device: str) -> None:
    """The default stride against the network alone, and against fine maps."""
    scene = jpeg_scene(data, work, 150)
    for stride in (224, 32):
        measure_map(data / "scenes/banepa", work / "map", "--device", device, "--stride", stride)  # compiles
    limits, times = [network_alone("aerial", device, scene)], []
    for _ in range(3):  # each between two probes, since a shared machine's speed drifts
        usual = measure_map(scene, work / "map", "--device", device)
        limits.append(network_alone("aerial", device, scene))
        times.append(usual.seconds)
        rate, limit = json.loads(usual.stdout)["cells"] / usual.seconds, statistics.mean(limits[-2:])
        click.echo(f"{usual.seconds:.1f} s, {rate:.0f} cells/s, {rate / limit:.1%} of the network's {limit:.0f}")
    fine = measure_map(scene, work / "map", "--device", device, "--stride", 32)
    longer = fine.seconds / statistics.median(times)
    click.echo(f"--stride 32: {fine.seconds:.1f} s, {longer:.2f} times as long, {fine.peak_mb:.0f} MB")


def reader(data: Path, work: Path, device: str) -> None:
    """What one core can feed a GPU."""
    plan = make_plan([jpeg_scene(data, work, 40)], None, None, None, None, Overrides())
    with closing(Reader(plan.mosaic, plan.scaling)) as source:
        started = time.process_time()
        for chunk in plan.chunks:
            windows_of(source, plan, chunk)
    click.echo(f"The reader alone: {sum(plan.chunks.values()) / (time.process_time() - started):,.0f} windows/s a core")


def survey(data: Path, work: Path, device: str) -> None:
    scene, side = jpeg_scene(data, work, 40), 4 * WINDOW_SOURCE_PX
    (sites := work / "sites").mkdir(exist_ok=True)
    with rasterio.open(scene) as whole:
        for row, column in np.ndindex(10, 10):
            at = whole.transform @ Affine.translation(column * side, row * side)
            with rasterio.open(
                sites / f"{row}{column}.tif", "w", **whole.profile | {"width": side, "height": side, "transform": at}
            ) as site:
                site.write(whole.read(window=((row * side, (row + 1) * side), (column * side, (column + 1) * side))))
    one = measure_map(scene, work / "map", "--device", device).seconds
    many = measure(*GEOMDRCN, "survey", sites, "-o", work / "survey", "--overwrite", "-q", "--device", device).seconds
    click.echo(f"1,600 cells: {one:.1f} s as one scene, {many:.1f} s as a survey of 100 sites")


def zones(data: Path, work: Path, device: str) -> None:
    land_use, rng = invented_map(1000), np.random.default_rng(0)
    ground = land_use.grid.to_world(np.array([land_use.extent.polygon]))[0]
    seeds = shapely.multipoints(rng.uniform(ground.bounds[:2], ground.bounds[2:], (100_000, 2)))
    parcels = geopandas.GeoSeries(shapely.get_parts(shapely.voronoi_polygons(seeds)), crs=UTM)
    parcels.clip_by_rect(*ground.buffer(500).bounds).to_crs(4326).to_file(work / "parcels.gpkg")
    started = time.perf_counter()
    read = Zones.read(work / "parcels.gpkg")
    write_frame(work / "parcels.gpkg", "zones", table := read.table(read.tally({"": land_use})))
    error = table["mapped_ha"].sum() / land_use.cells["area_ha"].sum() - 1
    click.echo(f"100,000 parcels over a million cells: {time.perf_counter() - started:.1f} s, total off by {error:.1e}")
    (work / "parcels.gpkg").unlink()


def training(data: Path, work: Path, device: str) -> None:
    """Against the loop of torchvision's tutorials, on the same network and images."""
    import torch
    import torchvision
    from torchvision import transforms

    from geomdrcn.model.card import Architecture, Card
    from geomdrcn.model.devices import find_device, training_precision
    from geomdrcn.model.mdrcn import MDRCN
    from geomdrcn.training.folders import read_class_folders
    from geomdrcn.training.job import Job
    from geomdrcn.training.loop import Trainer
    from geomdrcn.training.recipe import Recipe

    where, steps = find_device(device), [transforms.RandomResizedCrop(224), transforms.RandomHorizontalFlip()]
    images = torchvision.datasets.ImageFolder(data / "ucmerced", transforms.Compose([*steps, transforms.PILToTensor()]))
    network, times = MDRCN(Architecture(), 21).to(where), []
    optimizer = torch.optim.AdamW(network.parameters())
    for _, (batch, labels) in zip(range(9), torch.utils.data.DataLoader(images, 16, shuffle=True), strict=False):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(network(batch.to(where).permute(0, 2, 3, 1)), labels.to(where)).backward()
        optimizer.step()
        times.append(time.perf_counter())
    plain = 128 / (times[-1] - times[0])

    class Timed(Trainer):
        def loss(self, *batch: torch.Tensor) -> torch.Tensor:
            times.append(time.perf_counter())
            return super().loss(*batch)

    folders = read_class_folders(data / "ucmerced")
    samples = folders.samples({name: label for label, name in enumerate(folders.images)})[::8]
    job = Job(Card("", Architecture(), tuple(folders.images), ()), Recipe(epochs=1), samples)
    Timed(job, where, training_precision(where)).fit(work / "checkpoint", progress=False)
    (work / "checkpoint").unlink()
    ours = 15 * 16 / (times[-1] - times[-16])
    click.echo(f"Training: {ours:.1f} images/s, {ours / plain:.1f} times a plain fp32 loop's {plain:.1f}")


PARTS = {part.__name__: part for part in (start, large, reader, survey, zones, training)}


@click.command(help=__doc__)
@data_argument
@work_argument
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--device", default="cpu")
def main(data: Path, work: Path, parts: tuple[str, ...], device: str) -> None:
    work.mkdir(parents=True, exist_ok=True)
    click.echo(machine())
    for name in parts or PARTS:
        PARTS[name](data, work, device)


if __name__ == "__main__":
    main()
