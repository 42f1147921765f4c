"""Predicts the step time and memory of a PyTorch training job, without a GPU.

>>> import stepsim
>>> result = stepsim.simulate(model="llama-2-7b", gpu="rtx-4090", gpus=2, lora=16, seq_len=512)
>>> result.fits
True

`help(stepsim.simulate)` says how every function takes a job.
"""

from ._core import __version__
from ._errors import InputError
from ._loading import load
from ._machines import calibrate, catalog, collective, doctor, topology
from ._questions import compare, explain, import_job, plan, simulate
from ._result import Result
from ._results import (
    Catalog,
    Checkup,
    Collective,
    Comparison,
    Diagnosis,
    Finding,
    Job,
    Option,
    Plan,
    Plans,
    Profile,
    Simulation,
    Topology,
)
from ._scenario import (
    Cluster,
    Data,
    Evaluation,
    Lengths,
    Network,
    Offload,
    Peft,
    Preprocess,
    Save,
    Scenario,
    Startup,
    Training,
)
from ._sweep import Sweep, SweepRow, sweep
from .capturing import CapturedModel, OperatorCost, capture, time_loader

__all__ = [
    "CapturedModel",
    "Catalog",
    "Checkup",
    "Cluster",
    "Collective",
    "Comparison",
    "Data",
    "Diagnosis",
    "Evaluation",
    "Finding",
    "InputError",
    "Job",
    "Lengths",
    "Network",
    "Offload",
    "OperatorCost",
    "Option",
    "Peft",
    "Plan",
    "Plans",
    "Preprocess",
    "Profile",
    "Result",
    "Save",
    "Scenario",
    "Simulation",
    "Startup",
    "Sweep",
    "SweepRow",
    "Topology",
    "Training",
    "__version__",
    "calibrate",
    "capture",
    "catalog",
    "collective",
    "compare",
    "doctor",
    "explain",
    "import_job",
    "load",
    "plan",
    "simulate",
    "sweep",
    "time_loader",
    "topology",
]
