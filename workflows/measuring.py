"""Timing whole commands, for the benchmarks. Linux only."""

import os
import re
import sys
import tempfile
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
import psutil
from dask.system import CPU_COUNT

from geomdrcn.imagery.boxes import Box
from geomdrcn.imagery.reader import Reader
from geomdrcn.imagery.source import Overrides
from geomdrcn.imagery.windows import Picture
from geomdrcn.mapping.plan import Plan, make_plan
from geomdrcn.model.engine import choose_hardware, open_engine

GEOMDRCN = (str(Path(sys.executable).with_name("geomdrcn")),)
_PROBED_CHUNKS = 16

data_argument = click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
work_argument = click.argument("work", type=click.Path(file_okay=False, path_type=Path))


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_mb: float
    stdout: str


def measure(*command: object) -> Measurement:
    """From the start of a process to its end. Memory is sampled over its whole tree, shared pages counted once."""
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as stdout, psutil.Popen(list(map(str, command)), stdout=stdout) as process:
        while True:
            with suppress(psutil.TimeoutExpired):
                if process.wait(0.25):
                    raise click.ClickException(f"{command} failed.")
                break
            with suppress(psutil.NoSuchProcess):
                children = process.children(recursive=True)
                shares = (member.memory_full_info().pss for member in (process, *children))
                peak = max(peak, sum(shares) if children else process.memory_info().rss)
        seconds = time.perf_counter() - started
        stdout.seek(0)
        return Measurement(seconds, peak / 1e6, stdout.read())


def windows_of(reader: Reader, plan: Plan, chunk: Box) -> np.ndarray:
    cells = (picture := Picture(reader, plan.grid, chunk)).cells(chunk)
    return np.stack([picture.window(*at) for at in zip(cells.columns, cells.rows, strict=True)])


def network_alone(model: str, device: str, scene: Path) -> float:
    """Windows a second, on a few thousand in memory. They are from all over a scene, to have its share of near-ties."""
    plan = make_plan([scene], model, None, None, None, Overrides())
    chunks = np.random.default_rng(0).permutation(list(plan.chunks))[:_PROBED_CHUNKS].tolist()
    with closing(Reader(plan.mosaic, plan.scaling)) as reader:
        windows = np.concatenate([windows_of(reader, plan, Box(*chunk)) for chunk in chunks])
    engine = open_engine(plan.model, choose_hardware(device), CPU_COUNT)
    engine.logits(windows[:64])
    started = time.perf_counter()
    engine.logits(windows)
    return len(windows) / (time.perf_counter() - started)


def measure_map(source: Path, output: Path, *options: object) -> Measurement:
    return measure(*GEOMDRCN, "map", source, "-o", output, "--overwrite", "--json", "-q", *options)


def machine() -> str:
    facts = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", facts)
    features = [
        flag for flag in ("avx2", "avx512_vnni", "avx_vnni", "avx512_bf16", "amx_int8") if flag in facts.split()
    ]
    return f"{name[1] if name else 'CPU'}, {len(os.sched_getaffinity(0))} cores, {' '.join(features)}"
