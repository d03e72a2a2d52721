"""The files that the manual takes to be the reader's own. All their figures are made up."""

import json
import os
import shutil
from pathlib import Path


def mooncake_trace(root):
    shared = Path(os.environ.get("SERVEFIT_SHARED_DATA", root.parent / "shared/data"))
    return shared / "traces/mooncake-conversation.jsonl"


def made_up_mooncake():
    """One prompt in twenty is too long for a TTFT of 3 s."""
    rows = [
        {"timestamp": 500 * n, "input_length": 110_000 if n % 20 == 7 else 2000, "output_length": 100}
        for n in range(100)
    ]
    return "".join(json.dumps(row) + "\n" for row in rows)


def serving_result(clients):
    return {
        "completed": 10 * clients,
        "max_concurrency": clients,
        "total_input_tokens": 40_000 * clients,
        "total_output_tokens": 5000 * clients,
        "output_throughput": 100 * clients,
        "mean_ttft_ms": 140 + 10 * clients,
        "p99_ttft_ms": 200 + 50 * clients,
        "mean_tpot_ms": 7 + clients / 4,
    }


def gemm_table(slowdown):
    rows = [
        f"vllm,0.19.0,gemm,bfloat16,{m},{n},4096,{slowdown * (0.01 + n * max(m, 200) * 2e-8)}"
        for m in (1, 16, 256, 4096)
        for n in (1024, 4096, 16384)
    ]
    return "\n".join(["framework,version,op_name,gemm_dtype,m,n,k,latency", *rows])


def write_inputs(folder, root):
    def write(name, content):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))

    examples = root / "examples"
    stored = root / "tests/formats/v1"
    trace = mooncake_trace(root)
    if trace.exists():
        (folder / "mooncake.jsonl").symlink_to(trace)
    else:
        write("mooncake.jsonl", made_up_mooncake())
    write("log.csv", "start,prompt,completion\n0,900,40\n1.5,300,80\n2,2000,10\n")
    runs = (examples / "runs.csv").read_text()
    write("measured.csv", runs + runs.partition("\n")[2].replace("h200", "h100").replace("made-up", "other"))
    write("plan.json", (stored / "deployment.json").read_text())
    for name in ("config.json", "my-model/config.json"):
        write(name, (examples / "tiny-model.json").read_text())
    for clients in (1, 4, 8, 32, 64, 128):
        write(f"c{clients}.json", serving_result(clients))
    timings = {"metrics": [{"name": "decode", "unit": "ms", "samples": [4.1, 4.0, 4.2, 4.05, 4.15]}]}
    for name in ("old.json", "new.json", "results.json"):
        write(name, timings)
    for run in range(5):
        for side in ("old", "new"):
            write(f"{side}/{run}.json", serving_result(8) | {"mean_tpot_ms": 9 + run / 100})
    for name, slowdown in (("tables", 1), ("before", 1), ("after", 1.01)):
        write(f"{name}/data/card/vllm/0.19.0/gemm_perf.txt", gemm_table(slowdown))
        shutil.copy(examples / "card.yaml", folder / name)
    write("tables/data/card/vllm/0.18.0/gemm_perf.txt", gemm_table(1.01))
    write("scenarios.yaml", "{model: Qwen3-8B, device: card, gpus: 1, isl: 1000, osl: 100}")
    write(
        "gpu-burn.log",
        "GPU 0: NVIDIA L4 (UUID: GPU-0)\n"
        "100.0%  proc'd: 900 (12000 Gflop/s)   errors: 0   temps: 60 C\n\nTested 1 GPUs:\n\tGPU 0: OK\n",
    )
    record = json.loads((stored / "qualify.json").read_text())
    for node in ("gpu1", "gpu2"):
        write(f"results/{node}/result.json", record | {"node": node, "run_id": node})
    write("nodes.txt", "gpu1\ngpu2\n")
