"""Time and score `train --from`: python workflows/benchmark_adapting.py DATA WORK

WORK is where build_models.py or score_places.py ran, and holds for each scene a model that has not seen it. That is
adapted to a new legend with 60 random points of the scene, and scored on those of DATA/labels/points.csv that overlap
none of them.
"""

from pathlib import Path

import click
import geopandas
import numpy as np
import pandas as pd
import rasterio
from aerial_exam import FOLD_FILE
from aerial_lessons import LEGEND
from measuring import GEOMDRCN, data_argument, machine, measure, work_argument
from squares import LABELS, scored
from stages import logits_of

from geomdrcn.model.engine import decide
from geomdrcn.model.file import load_model

NEW_LEGEND = {
    "farmland": "fields",
    "forest": "woods",
    "water": "rivers and ponds",
    **dict.fromkeys(("shrub_grass", "bare"), "open land"),
    **dict.fromkeys(("residential", "commercial_industrial", "transport", "recreation"), "settlement"),
}
POINTS, WINDOW_M = 60, 78.4


@click.command(help=__doc__)
@data_argument
@work_argument
def main(data: Path, work: Path) -> None:
    click.echo(machine())
    squares, table = scored(data, LEGEND), pd.read_csv(data / "labels/points.csv", dtype={"id": str}).set_index("id")
    for place in ("brig", "la_punt", "texas"):
        scene, labels, output = data / f"scenes/{place}.tif", work / "points.geojson", work / "adapted.safetensors"
        base = work / FOLD_FILE.format(place)
        rows = pd.read_csv(LABELS / f"{place}.csv").sample(POINTS, random_state=0)
        with rasterio.open(scene) as dataset:
            points = geopandas.GeoSeries.from_xy(*dataset.transform @ (rows["column"], rows["row"]), crs=dataset.crs)
        geopandas.GeoDataFrame({"class": rows["class"].map(NEW_LEGEND)}, geometry=points).to_file(labels)
        run = measure(*GEOMDRCN, "train", scene, "--labels", labels, "--from", base, "-o", output, "--overwrite", "-q")

        utm = points.estimate_utm_crs()
        reach = points.to_crs(utm).buffer(WINDOW_M, cap_style="square").union_all()
        overlaps = geopandas.GeoSeries.from_xy(table["lon"], table["lat"], crs=4326).to_crs(utm).within(reach)
        tests, model = [s for s in squares if s.source == place and not overlaps[s.name]], load_model(output)
        answers = np.array([*model.card.classes, "unknown"])[decide(logits_of(model, tests))]
        truths = [[NEW_LEGEND[LEGEND[label]] for label in (square.label, *square.also)] for square in tests]
        right = np.mean([(a in t, a == t[0]) for a, t in zip(answers, truths, strict=True)], axis=0)
        click.echo(f"{place}: {run.seconds:.0f} s, {right[0]:.1%} of {len(tests)} squares ({right[1]:.1%} strict)")


if __name__ == "__main__":
    main()
