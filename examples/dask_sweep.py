"""Finds the cheapest device for each model and speed, with one plan a task on a Dask cluster.

    python examples/dask_sweep.py [SCHEDULER_ADDRESS]

Without an address it starts a local cluster. Every worker needs servefit installed, and no GPU.
"""

import itertools
import sys

import pandas
from dask.distributed import Client

import servefit

MODELS = ["Qwen3-8B", "Qwen3-32B", "Llama-3.1-70B"]
DEVICES = ["h100_sxm", "h200_sxm", "b200_sxm"]
TPOT_LIMITS_MS = [15, 40]


def sweep(client: Client) -> pandas.DataFrame:
    """The best plan of each point that has one."""
    points = list(itertools.product(MODELS, DEVICES, TPOT_LIMITS_MS))
    futures = [
        client.submit(
            servefit.plan, model=model, device=device, tpot=tpot, gpus=16, isl=4000, osl=500, ttft=2000
        )
        for model, device, tpot in points
    ]
    rows = [
        plan.to_pandas().head(1).assign(device=device, tpot_limit_ms=tpot)
        for (_, device, tpot), plan in zip(points, client.gather(futures), strict=True)
        if plan.ok
    ]
    return pandas.concat(rows, ignore_index=True)


def main() -> None:
    client = Client(sys.argv[1]) if len(sys.argv) > 1 else Client(n_workers=2, dashboard_address=None)
    with client:
        plans = sweep(client)
    cheapest = plans.loc[plans.groupby(["model", "tpot_limit_ms"])["usd_per_million_tokens"].idxmin()]
    columns = ["model", "tpot_limit_ms", "device", "mode", "requests_per_s", "usd_per_million_tokens"]
    print(cheapest[columns].to_string(index=False))


if __name__ == "__main__":
    main()
