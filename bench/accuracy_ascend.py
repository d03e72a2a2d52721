"""Compares servefit's error with msmodeling's on the reference step times of Huawei Ascend devices."""

import argparse
import json
import statistics
import subprocess
from pathlib import Path
from typing import Any

from accuracy_common import Row, error_pct, read_rows

SAME_SHAPE = {"deepseek-ai/DeepSeek-V3.1": "deepseek-ai/DeepSeek-V3"}
# By the start of msmodeling's name for a format: weights, then activations.
LINEAR_FORMATS = {"DISABLED": ("bf16", "bf16"), "W8A8": ("int8", "int8"), "W4A8": ("int4", "int8")}
KV_FORMATS = {"DISABLED": "bf16", "INT8": "int8"}


def step_flags(row: Row) -> dict[str, str]:
    weights, activations = LINEAR_FORMATS[row["linear_quant"].split("_")[0]]
    flags = {name: row[name] for name in ("phase", "tp", "pp", "dp", "ep")} | {
        "device": row["device"].lower(),
        "concurrency": row["sequences"],
        "weights": weights,
        "activations": activations,
        "kv-cache": KV_FORMATS[row["attention_quant"]],
    }
    if row["phase"] == "decode":
        flags |= {"isl": row["context_tokens"], "draft-tokens": row["mtp_tokens"]}
    else:
        prompt = int(row["context_tokens"]) + int(row["new_tokens"])
        flags |= {"isl": str(prompt), "prefix": row["context_tokens"]}
    if int(row["images"]):
        flags |= {"images": row["images"], "image-size": f"{row['image_width']}x{row['image_height']}"}
    return flags


def estimate_step(row: Row, program: str, models: Path) -> dict[str, Any] | str:
    """The step's JSON, or why there is none."""
    model = SAME_SHAPE.get(row["model"], row["model"])
    if not (models / model / "config.json").exists():
        return f"no config for {model}"
    command = [program, "estimate", "--step", "--json", f"--models={models}", f"--model={model}"]
    command += [f"--{name}={value}" for name, value in step_flags(row).items()]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        return " ".join(done.stderr.split())
    step: dict[str, Any] = json.loads(done.stdout)
    return step


def print_summary(errors: list[tuple[str, float, float]]) -> None:
    """Each entry is a row's phase, then servefit's and msmodeling's signed error."""
    print(f"\n{'Error on the answered rows':28}{'rows':>5}{'mean':>9}{'median':>9}{'worst':>9}{'bias':>9}")
    for phase in ("decode", "prefill", "all"):
        pairs = [entry[1:] for entry in errors if phase in (entry[0], "all")]
        for tool, signed in zip(("servefit", "msmodeling"), zip(*pairs, strict=True), strict=False):
            sizes = [abs(error) for error in signed]
            figures = (statistics.mean(sizes), statistics.median(sizes), max(sizes), statistics.mean(signed))
            print(f"{phase:9}{tool:19}{len(sizes):5}" + "".join(f"{figure:8.1f}%" for figure in figures))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", type=Path, help="the CSV of step times")
    parser.add_argument("servefit", help="the servefit program")
    parser.add_argument("--models", type=Path, required=True, help="a folder of org/name/config.json")
    parser.add_argument("--explain", action="store_true", help="show the parts of each step, in ms")
    options = parser.parse_args()

    errors = []
    print(f"{'case':28}{'reference ms':>13}{'servefit ms':>13}{'error':>9}{'msmodeling':>12}")
    for row in read_rows(options.steps):
        reference = float(row["baseline_ms"])
        start = f"{row['case']:28}{reference:13.1f}"
        step = estimate_step(row, options.servefit, options.models)
        if isinstance(step, str):
            print(f"{start}  unanswered: {step}")
            continue
        ours, theirs = (error_pct(float(ms), reference) for ms in (step["step_ms"], row["msmodeling_ms"]))
        errors.append((row["phase"], ours, theirs))
        print(f"{start}{step['step_ms']:13.1f}{ours:+8.1f}%{theirs:+11.1f}%")
        if options.explain:
            parts = (f"{name.removesuffix('_ms')} {ms:.1f}" for name, ms in step["step"].items() if ms)
            print("    " + ", ".join(parts))
    print_summary(errors)


if __name__ == "__main__":
    main()
