"""Measures servefit, aiconfigurator and aisimulate in one run, and prints the table of docs/peers.md.

Each peer needs a virtual environment of its own, because both install a command named aiconfigurator.
Times are of whole processes with their children, as CPU seconds, so a busy machine matters little.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from accuracy_common import METRICS, MODES, Row, current_runs, error_pct, read_rows, read_validation

HERE = Path(__file__).resolve().parent
Predictions = dict[str, dict[str, Any]]

# The model, device, engine, GPUs, ISL, OSL, TTFT and TPOT.
PLANS = (
    ("Qwen/Qwen3-32B-FP8", "h200_sxm", "trtllm", 32, 4000, 500, 300, 10),
    ("deepseek-ai/DeepSeek-V3", "h200_sxm", "trtllm", 64, 8192, 1024, 5000, 50),
)
OUR_FLAGS = ("--model", "--device", "--engine", "--gpus", "--isl", "--osl", "--ttft", "--tpot")
THEIR_FLAGS = ("--model", "--system", "--backend", "--total-gpus", "--isl", "--osl", "--ttft", "--tpot")


@dataclass
class Cost:
    cpu_s: float
    peak_mib: float

    def __str__(self) -> str:
        return f"{float(f'{self.cpu_s:.2g}'):g} s, {self.peak_mib:,.0f} MiB"


@dataclass
class Setup:
    servefit: Path
    aiconfigurator: Path
    aisimulate: Path
    data: Path
    work: Path

    def run(self, *command: object, output: str = "output.txt") -> Cost:
        """GNU time's own memory is small, whereas a child of Python would start at Python's peak."""
        words = [str(word) for word in command]
        print("running", *words, file=sys.stderr)
        with (self.work / output).open("w") as out:
            timed = ["/usr/bin/time", "-o", "cost.txt", "-f", "%U %S %M", *words]
            done = subprocess.run(timed, cwd=self.work, stdout=out, stderr=subprocess.PIPE, text=True)
        if done.returncode != 0:
            sys.exit(f"{done.stderr[-2000:]}\nthat ended with status {done.returncode}")
        user, system, kibibytes = map(float, (self.work / "cost.txt").read_text().split())
        return Cost(user + system, kibibytes / 1024)


def release_of(environment: Path, package: str) -> str:
    script = f"from importlib.metadata import version; print(version({package!r}))"
    return subprocess.check_output([environment / "bin/python", "-c", script], text=True).strip()


def flags(names: Sequence[str], values: Sequence[object]) -> list[object]:
    return [word for pair in zip(names, values, strict=True) for word in pair]


def plan_row(setup: Setup, plan: Sequence[object]) -> list[str]:
    costs = [setup.run(setup.servefit, "plan", *flags(OUR_FLAGS, plan))]
    for peer in (setup.aiconfigurator, setup.aisimulate):
        costs.append(setup.run(peer / "bin/aiconfigurator", "cli", "default", *flags(THEIR_FLAGS, plan)))
    return [f"Plan {str(plan[0]).split('/')[1]} on {plan[3]} GPUs: CPU time, memory", *map(str, costs)]


def simulation_row(setup: Setup) -> list[str]:
    """The difference between a long run and a short one leaves start-up out."""
    model = "meta-llama/Meta-Llama-3.1-8B"

    def ours(requests: int) -> float:
        load = ("--workers", 8, "--isl", 1024, "--osl", 256, "--rate", 120, "--requests", requests)
        return setup.run(setup.servefit, "simulate", "--model", model, "--device", "h100_sxm", *load).cpu_s

    def theirs(requests: int) -> float:
        traffic = {
            "source": {"type": "synthetic", "input_tokens": 1024, "output_tokens": 256},
            "load": {"type": "poisson", "requests_per_second": 120},
            "stop": {"requests": requests},
        }
        workers = {"aggregated": {"parallelism": {"replicas": 8}}}
        engine = {"model": model, "hardware": "h100_sxm", "backend": "vllm", "workers": workers}
        (setup.work / "load.yaml").write_text(json.dumps({"traffic": traffic, "engine": engine}))
        return setup.run(
            setup.aisimulate / "bin/aisimulate", "predict", "-c", "load.yaml", "--overwrite"
        ).cpu_s

    def speed(extra: int, seconds: float) -> str:
        return f"{float(f'{extra / seconds:.2g}'):,.0f}"

    return [
        "Simulated requests for each CPU second",
        speed(2_000_000, ours(2_002_000) - ours(2000)),
        "no simulator",
        speed(60_000, theirs(62_000) - theirs(2000)),
    ]


def median_error(rows: list[Row], predictions: Predictions, metric: str) -> float:
    column = f"{metric}_ms"
    return float(
        statistics.median(abs(error_pct(float(predictions[r["id"]][column]), float(r[column]))) for r in rows)
    )


def error_row(title: str, rows: list[Row], tools: Sequence[Predictions]) -> list[str]:
    rows = [row for row in rows if all(row["id"] in tool for tool in tools)]
    cells = [", ".join(f"{median_error(rows, tool, metric):.1f}%" for metric in METRICS) for tool in tools]
    return [f"{title}, {len(rows):,} runs: TPOT, TTFT error", *cells, *[""] * (3 - len(tools))]


def groups_lost(rows: list[Row], ours: Predictions, theirs: Predictions) -> list[str]:
    """The groups of model, device and engine in which aiconfigurator's median error is the lower."""
    groups = defaultdict(list)
    for row in rows:
        if row["id"] in ours and row["id"] in theirs:
            groups[row["model"], row["device"], row["engine"]].append(row)
    lines = []
    for metric in METRICS:
        errors = {
            k: [median_error(runs, tool, metric) for tool in (ours, theirs)] for k, runs in groups.items()
        }
        lost = sorted((k for k, (a, b) in errors.items() if b < a), key=lambda k: errors[k][1] - errors[k][0])
        lines.append(
            f"aiconfigurator has the lower {metric.upper()} error in {len(lost)} of {len(groups)} groups:"
        )
        lines += [f"  {', '.join(k)}: {errors[k][1]:.0f}% against {errors[k][0]:.0f}%" for k in lost[:5]]
    return lines


def accuracy_rows(setup: Setup) -> tuple[list[list[str]], list[str]]:
    runs = setup.data / "serving/measured.csv"
    left_out = ("--models", setup.data / "models", "--leave-out", "group", "--json")
    setup.run(setup.servefit, "validate", runs, *left_out, output="ours.json")
    setup.run(
        setup.aiconfigurator / "bin/python", HERE / "accuracy_peer.py", runs, "ours.json", "estimated.csv"
    )
    setup.run(setup.aisimulate / "bin/python", HERE / "accuracy_replay.py", runs, "replayed.csv")

    def answers(name: str) -> Predictions:
        return {row["id"]: row for row in read_rows(setup.work / name) if not row["error"]}

    tools = (read_validation(setup.work / "ours.json")[1], answers("estimated.csv"), answers("replayed.csv"))
    rows = current_runs(runs)
    sampled = {row["id"] for row in read_rows(setup.work / "replayed.csv")}
    sample = [row for row in rows if row["id"] in sampled]
    asked = zip(tools, (rows, rows, sample), strict=True)
    table = [["Runs answered", *(f"{sum(r['id'] in t for r in a):,} of {len(a):,}" for t, a in asked)]]
    for mode, title in zip(MODES, ("Aggregated", "Disaggregated"), strict=True):
        table.append(error_row(title, [row for row in rows if row["mode"] == mode], tools[:2]))
    table.append(error_row("The sample", sample, tools))
    return table, groups_lost(rows, *tools[:2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("servefit", type=Path, help="the program")
    parser.add_argument("aiconfigurator", type=Path, help="its virtual environment")
    parser.add_argument("aisimulate", type=Path, help="its virtual environment")
    parser.add_argument("data", type=Path, help="the reference data, with serving/measured.csv and models/")
    paths = {name: path.absolute() for name, path in vars(parser.parse_args()).items()}
    os.environ.update(HF_HUB_OFFLINE="1", PYTHONPYCACHEPREFIX=str(HERE.parent / "build/peer-bytecode"))
    with tempfile.TemporaryDirectory() as work:
        setup = Setup(**paths, work=Path(work))
        for peer in (setup.aiconfigurator, setup.aisimulate):
            setup.run(peer / "bin/aiconfigurator", "cli", "default", "--help")  # compiles its Python
        setup.run(setup.aisimulate / "bin/aisimulate", "predict", "--help")
        peers = [f"{name} {release_of(paths[name], name)}" for name in ("aiconfigurator", "aisimulate")]
        speed = [*(plan_row(setup, plan) for plan in PLANS), simulation_row(setup)]
        accuracy, notes = accuracy_rows(setup)
    for row in [["", "servefit", *peers], ["---"] * 4, *accuracy, *speed]:
        print("|", " | ".join(row), "|")
    print("", *notes, sep="\n")


if __name__ == "__main__":
    main()
