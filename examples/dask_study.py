"""Which GPUs tune which model fastest? A study of many plans, spread over a Dask cluster.

    python examples/dask_study.py                      # on processes of this machine
    python examples/dask_study.py --scheduler ADDRESS  # on a cluster whose workers have stepsim

Arguments, answers and errors all pickle, so Ray and joblib work the same way.
"""

from __future__ import annotations

import argparse
import itertools
from contextlib import nullcontext

import pandas
import stepsim
from dask.distributed import Client, LocalCluster

MODELS = ["llama-3.2-1b", "llama-3-8b", "llama-2-13b"]
GPUS = ["rtx-3090", "rtx-4090", "a100-sxm-80gb", "h100-sxm"]
JOB = {"gpus": 8, "seq_len": 2048, "global_batch": 128, "samples": 100_000}


def study(client: Client, models: list[str], gpus: list[str]) -> pandas.DataFrame:
    """The best plan for each model on each kind of GPU; a blank row where none fits."""
    futures = {
        (model, gpu): client.submit(stepsim.plan, model=model, gpu=gpu, progress=False, **JOB)
        for model, gpu in itertools.product(models, gpus)
    }
    tables = {case: answer.to_pandas() for case, answer in client.gather(futures).items()}
    plans = pandas.concat(tables, names=["model", "gpu"]).droplevel(-1)
    best = plans[plans.role == "best"].reindex(list(futures))
    columns = ["gpus", "strategy", "micro_batch", "checkpointing"]
    return best[columns].convert_dtypes().assign(hours=best.time_s / 3600)


def local_cluster() -> LocalCluster:
    # One plan already uses all of a machine's cores, so a worker takes one at a time.
    return LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Plan each model on each kind of GPU, with Dask.")
    parser.add_argument("--scheduler", help="a Dask scheduler's address; else one is started here")
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--gpus", nargs="+", default=GPUS)
    flags = parser.parse_args()

    cluster = nullcontext(flags.scheduler) if flags.scheduler else local_cluster()
    with cluster as scheduler, Client(scheduler) as client:
        print(study(client, flags.models, flags.gpus).round(2).to_string())


if __name__ == "__main__":
    main()
