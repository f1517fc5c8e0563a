"""Score `aerial`'s recipe with each of the eight places left out in turn: python workflows/score_places.py DATA WORK

Building the model does that too, so WORK may be that of build_models.py. Run it again to go on after an interruption.
"""

import json
from pathlib import Path

import click
from aerial_model import build
from measuring import data_argument, work_argument


@click.command(help=__doc__)
@data_argument
@work_argument
def main(data: Path, work: Path) -> None:
    work.mkdir(parents=True, exist_ok=True)
    click.echo(json.dumps(build(data, work).card.scores["places"], indent=2))


if __name__ == "__main__":
    main()
