"""Score a shipped model on its test squares: python workflows/score_model.py aerial|sentinel2 DATA"""

import json
from pathlib import Path

import aerial_exam
import click
import sentinel2_model
from measuring import data_argument

from geomdrcn.model.file import load_model

SCORERS = {"aerial": aerial_exam.scores_on_tests, "sentinel2": sentinel2_model.scores_on_tests}


@click.command(help=__doc__)
@click.argument("name", type=click.Choice(list(SCORERS)))
@data_argument
def main(name: str, data: Path) -> None:
    click.echo(json.dumps(SCORERS[name](load_model(name), data), indent=2))


if __name__ == "__main__":
    main()
