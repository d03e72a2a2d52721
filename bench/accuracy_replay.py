"""Replays a seeded sample of the measured serving runs in aisimulate's request-level simulator.

How a run becomes a prediction:
- A closed loop of the run's clients sends ten requests each, with lengths drawn as the run drew them.
- The model and formats are chosen as in accuracy_peer.py. Prefix caching is off.
- A rank may hold all of its clients. Token budgets, memory fractions and engine releases are its defaults.
- Its measured tables (SILICON) come first; a row that they refuse is tried again in HYBRID mode.
"""

import argparse
import csv
import json
import math
import os
import random
import tempfile
from pathlib import Path
from typing import Any

from accuracy_common import Row, current_runs
from accuracy_peer import CACHE_COLUMNS, estimate_arguments

REQUESTS_PER_CLIENT = 10
BLOCK_TOKENS = 512


def write_trace(row: Row, path: Path) -> None:
    draws = random.Random(row["id"])
    ratio = float(row["length_ratio"] or 1)
    blocks = 0
    with path.open("w", encoding="utf-8") as file:
        for _ in range(REQUESTS_PER_CLIENT * int(row["concurrency"])):
            isl, osl = (draws.randint(int(int(row[name]) * ratio), int(row[name])) for name in ("isl", "osl"))
            first, blocks = blocks, blocks + math.ceil(isl / BLOCK_TOKENS)
            request = {"timestamp": 0, "input_length": isl, "output_length": osl}
            print(json.dumps({**request, "hash_ids": list(range(first, blocks))}), file=file)


def worker(row: Row, pool: str, is_moe: bool, database: str) -> dict[str, Any]:
    tp, pp, dp, ep = (int(row[pool + name]) for name in ("tp", "pp", "dp", "ep"))
    replicas = int(row[pool + "workers"]) if pool else 1
    experts = {"moe_expert": ep, "moe_tensor": tp * dp // ep} if is_moe else {}
    return {
        "parallelism": {"replicas": replicas, "tensor": tp, "pipeline": pp, "attention_data": dp, **experts},
        "scheduler": {"max_sequences": math.ceil(int(row["concurrency"]) / (replicas * dp))},
        "kv_cache": {"prefix_caching": False},
        "timing": {"database_mode": database},
    }


def configuration(row: Row, trace: Path, database: str) -> dict[str, Any]:
    from aisimulate.sdk.models import check_is_moe

    chosen = estimate_arguments(row)
    is_moe = check_is_moe(chosen["model_path"])
    pools = {"aggregated": ""} if row["mode"] == "agg" else {"prefill": "prefill_", "decode": "decode_"}
    formats = {name: value for name, value in chosen.items() if name.endswith("_quant_mode") and value}
    return {
        "traffic": {
            "source": {"type": "trace", "paths": [str(trace)], "block_size": BLOCK_TOKENS},
            "load": {"type": "concurrency", "concurrency": int(row["concurrency"])},
        },
        "engine": {
            "mode": "aggregated" if row["mode"] == "agg" else "disaggregated",
            "model": chosen["model_path"],
            "hardware": row["device"],
            "backend": row["engine"],
            "context_length": int(row["isl"]) + int(row["osl"]) + 256,
            "workers": {name: worker(row, pool, is_moe, database) for name, pool in pools.items()},
            **formats,
        },
    }


def predict(row: Row, trace: Path) -> Row:
    from aisimulate import CorePredictionConfig, EngineReplayRunnerFactory
    from aisimulate.predict import run_prediction

    write_trace(row, trace)
    for database in ("SILICON", "HYBRID"):
        try:
            config = CorePredictionConfig.model_validate(configuration(row, trace, database))
            summary = run_prediction(
                config, stack="engine", runner_factory=EngineReplayRunnerFactory()
            ).summary
            times = {f"{metric}_ms": str(float(summary[f"mean_{metric}_ms"])) for metric in ("tpot", "ttft")}
        except Exception as error:  # It refuses with many types.
            refusal = " ".join(str(error).split())[:200] or type(error).__name__
            continue
        return {"id": row["id"], "database": database, **times}
    return {"id": row["id"], "error": refusal}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("runs", type=Path, help="the CSV of measured runs")
    parser.add_argument("predictions", type=Path, help="the CSV to write")
    parser.add_argument("--sample", type=int, default=100, help="how many runs (default: %(default)s)")
    options = parser.parse_args()
    os.environ["HF_HUB_OFFLINE"] = "1"
    rows = current_runs(options.runs)
    rows = random.Random(1).sample(rows, min(options.sample, len(rows)))
    with (
        tempfile.TemporaryDirectory() as scratch,
        options.predictions.open("w", newline="", encoding="utf-8", buffering=1) as file,
    ):
        writer = csv.DictWriter(file, CACHE_COLUMNS)
        writer.writeheader()
        for row in sorted(rows, key=lambda row: (row["device"], row["engine"])):
            writer.writerow(predict(row, Path(scratch) / "trace.jsonl"))


if __name__ == "__main__":
    main()
