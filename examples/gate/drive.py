"""drive.py accuracy MODEL OUTPUT REFERENCE, or drive.py speed MODEL BATCH WARMUP ITERATIONS."""

import json
import math
import statistics
import sys
import time
from array import array
from pathlib import Path

from fastnorm import rms_norm

WIDTHS = {"small": 256, "medium": 512, "large": 1024}


def inputs(width: int, batch: int) -> "array[float]":
    return array("f", map(math.sin, range(width))) * batch


def accuracy(width: int, output: str, reference: str) -> None:
    values, out = inputs(width, 1), inputs(width, 1)
    rms_norm(values, out, width)
    scale = 1 / math.sqrt(math.fsum(value * value for value in values) / width + 1e-6)
    Path(output).write_text(json.dumps(list(out)))
    Path(reference).write_text(json.dumps([value * scale for value in values]))


def speed(width: int, batch: int, warmup: int, iterations: int) -> None:
    values, out = inputs(width, batch), inputs(width, batch)
    times = []
    for _ in range(warmup + iterations):
        start = time.perf_counter()
        rms_norm(values, out, width)
        times.append(time.perf_counter() - start)
    print(f"median latency: {statistics.median(times[warmup:]) * 1e6:.3f} us")


if __name__ == "__main__":
    mode, model, *rest = sys.argv[1:]
    if mode == "accuracy":
        accuracy(WIDTHS[model], *rest)
    else:
        speed(WIDTHS[model], *map(int, rest))
