"""Holds each strategy's traffic against the collectives that PyTorch was recorded to call."""

import json
from pathlib import Path

import pytest

RECORD = json.loads((Path(__file__).parent / "oracle/collectives.json").read_text())
LINKS = ("nvlink", "pcie", "network")
# DDP also broadcasts the buffers, here 64 bytes of rotary frequencies. stepsim leaves that out.
TRIPS_ROUND_THE_RING = {"all_gather": 1, "reduce_scatter": 1, "all_reduce": 2, "broadcast": 0}


def sent_by_one_rank(calls):
    return sum(
        TRIPS_ROUND_THE_RING[kind] * size * (ranks - 1) / ranks for kind, ranks, size in calls
    )


def scenario_of(case):
    return {
        "model": RECORD["model"] | {"tie_word_embeddings": case["tied"]},
        "cluster": {"gpu": "a100-sxm-80gb", "gpus_per_node": case["ranks"]},
        "training": case["training"] | {"seq_len": RECORD["seq_len"]},
    }


@pytest.mark.parametrize("case", RECORD["cases"], ids=lambda case: case["name"])
def test_a_rank_sends_what_pytorch_sends(stepsim, case):
    traffic = stepsim.json("simulate", "-", stdin=json.dumps(scenario_of(case)))["traffic_bytes"]
    assert sum(traffic[link] for link in LINKS) == sent_by_one_rank(case["calls"]) > 0
