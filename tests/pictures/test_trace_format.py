"""--trace against Chrome's trace event format, and what Perfetto's importer asks beyond it."""

import json
from collections import defaultdict
from itertools import pairwise

import pytest

LLAMA = "--model llama-2-7b --machine dgx-a100"
FIELDS = {
    "M": {"ph", "name", "pid", "args"},
    "X": {"ph", "name", "cat", "pid", "tid", "ts", "dur", "args"},
    "C": {"ph", "name", "pid", "ts", "args"},
}


def nanoseconds(microseconds):
    assert microseconds >= 0
    assert microseconds * 1000 == pytest.approx(round(microseconds * 1000), abs=1e-2)
    return round(microseconds * 1000)


@pytest.mark.parametrize(
    "line",
    [
        "--model resnet-50 --gpu t4 --set data.workers=2 --set data.cpu_per_sample=3ms",
        "--model gpt2 --gpu 3090 --gpus 2 --strategy dp",
        "--model gpt2 --gpu 3090 --gpus 2 --strategy ddp --micro-batch 4 --observed 0.25s",
        f"{LLAMA} --strategy hsdp --nodes 2 --grad-accum 3",
        f"{LLAMA} --strategy zero3 --set training.offload.optimizer=nvme",
        f"{LLAMA} --framework megatron --tensor-parallel 2 --pipeline-parallel 4 --grad-accum 8",
    ],
)
def test_the_trace_keeps_to_the_format(stepsim, tmp_path, line):
    path = tmp_path / "trace.json"
    answer = stepsim.json("simulate", *line.split(), "--trace", path)
    trace = json.loads(path.read_text("utf-8"), parse_constant=pytest.fail)
    assert trace["displayTimeUnit"] in ("ms", "ns")

    processes, threads = {}, {}
    slices, counters = defaultdict(list), defaultdict(list)
    critical = []
    for event in trace["traceEvents"]:
        assert FIELDS[event["ph"]] <= set(event) <= FIELDS[event["ph"]] | {"tid"}
        ids = (event["pid"], event.get("tid", 1))
        assert all(isinstance(each, int) and 0 < each < 2**31 for each in ids)
        assert event["name"]
        if event["ph"] == "M":
            names = {"process_name": processes, "thread_name": threads}[event["name"]]
            key = event.get("tid", event["pid"])
            assert key not in names
            names[key] = (event["pid"], event["args"]["name"])
        elif event["ph"] == "X":
            assert threads[event["tid"]][0] == event["pid"]
            start = nanoseconds(event["ts"])
            slices[event["tid"]].append((start, start + nanoseconds(event["dur"])))
            if event["args"]["critical"]:
                critical.append(slices[event["tid"]][-1])
        else:
            counters[event["pid"]].append((nanoseconds(event["ts"]), event["args"]["GiB"]))

    # Perfetto takes a thread with a process's id for that process's main thread.
    assert not set(threads) & set(processes)
    assert {process for process, _ in threads.values()} == set(processes) >= set(counters)
    # It drops a slice that overlaps another of its track without lying inside it.
    for track in slices.values():
        assert all(end <= start for (_, end), (start, _) in pairwise(track))
    for track in counters.values():
        assert all(earlier <= later for (earlier, _), (later, _) in pairwise(track))

    critical.sort()
    assert all(end == start for (_, end), (start, _) in pairwise([(0, 0), *critical]))
    assert critical[-1][1] / 1e9 == pytest.approx(answer["step_time_s"], rel=0.02)
    peak = max(size for track in counters.values() for _, size in track)
    assert peak * 2**30 == pytest.approx(answer["memory"]["allocated_bytes"], rel=1e-6)
