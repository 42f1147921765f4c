"""The GIL, Ctrl-C, the bar, threads and processes. A hang is the failure, so each has a limit."""

import multiprocessing
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest
import stepsim
from stepsim import _tasks

PRELUDE = """
import os, signal, sys, threading, stepsim
from stepsim import _tasks
JOB = {"model": "gpt2", "gpu": "t4"}
HOURS = {"seq_len": range(1, 301), "micro_batch": range(1, 301), "model.n_layer": [2000]}
"""


def output_of(script, *arguments):
    call = [sys.executable, "-c", PRELUDE + script, *arguments]
    done = subprocess.run(call, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_other_threads_run_meanwhile(tmp_path):
    # C++ waits for a pipe that only another Python thread fills, and Python never makes the main
    # thread hand over the GIL.
    script = """
os.mkfifo(sys.argv[1])
def fill():
    with open(sys.argv[1], "w") as pipe:
        pipe.write("{model: gpt2, cluster: {gpu: t4}}")
sys.setswitchinterval(1000)
threading.Thread(target=fill).start()
print(stepsim.simulate(sys.argv[1]).fits)
"""
    assert output_of(script, tmp_path / "pipe") == "True\n"


@pytest.mark.parametrize(
    "work",
    [
        "stepsim.sweep(JOB, gpus=2, strategy='zero3', grid=HOURS)",
        "stepsim.plan(model='llama-3-8b', gpu='a100', gpus=8, nodes=8, global_batch=(64, 4096),"
        " exhaustive=True)",
    ],
)
def test_ctrl_c_stops_the_work_and_not_python(work):
    script = f"""
new_bar = _tasks._new_bar
def interrupt(*arguments):
    os.kill(os.getpid(), signal.SIGINT)
    return new_bar(*arguments)
signal.signal(signal.SIGINT, signal.default_int_handler)
_tasks._new_bar, _tasks.QUIET_SECONDS, _tasks.POLL_SECONDS = interrupt, 0, 0.001
try:
    {work}
except KeyboardInterrupt:
    print("stopped", stepsim.simulate(JOB, progress=False).fits)
"""
    assert output_of(script) == "stopped True\n"


def test_python_may_exit_while_a_daemon_thread_works():
    script = """
work = lambda: stepsim.sweep(JOB, gpus=2, strategy="zero3", grid=HOURS, progress=False)
threading.Thread(target=work, daemon=True).start()
while not any(task.progress()[0] for task in list(_tasks._running)):
    threading.Event().wait(0.01)
print("working")
"""
    assert output_of(script) == "working\n"


@pytest.mark.parametrize(
    ("quiet_seconds", "progress", "is_drawn"),
    [(0, True, True), (0, False, False), (1e9, True, False)],
)
def test_only_long_work_draws_a_bar(monkeypatch, capsys, quiet_seconds, progress, is_drawn):
    monkeypatch.setattr(_tasks, "QUIET_SECONDS", quiet_seconds)
    monkeypatch.setattr(_tasks, "POLL_SECONDS", 1e-4)
    grid = {"seq_len": range(1, 60)}
    stepsim.sweep(model="gpt2", gpu="t4", grid=grid, progress=progress)
    assert ("%|" in capsys.readouterr().err) == is_drawn


def study(batch):
    return stepsim.sweep(model="gpt2", gpu="t4", micro_batch=batch, grid={"gpus": [1, 2]})


def test_threads_get_what_one_thread_gets():
    batches = list(range(1, 5)) * 6
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(study, batches, timeout=120)) == list(map(study, batches[:4])) * 6


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")  # pytest's, not ours.
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_processes_give_back_results_and_errors(method):
    expected = study(2)  # So that the parent has used its threads before it forks.
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        keys = {"model": "gpt2", "gpu": "t4", "micro_batch": 2}
        assert pool.submit(stepsim.sweep, keys, grid={"gpus": [1, 2]}).result(120) == expected
        assert pool.submit(stepsim.simulate, model="gpt2").exception(120).key == "cluster.gpu"
