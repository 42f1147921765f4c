"""The attributes of each answer. The command's page in docs/ says what they mean.

What is `Any` here is a Record too, or None.
"""

from typing import TYPE_CHECKING, Any

from ._record import Record
from ._result import Charted, Result

if TYPE_CHECKING:
    from pandas import DataFrame

Keys = dict[str, Any]


class Memory(Record):
    """Of the fullest GPU, but for `host_bytes`. `device_bytes` is what nvidia-smi shows."""

    allocated_bytes: int
    reserved_bytes: int
    device_bytes: int
    needed_bytes: int
    range_bytes: list[int]
    headroom_bytes: int
    host_bytes: int
    capacity_bytes: int
    weights_bytes: int
    optimizer_bytes: int
    gradients_bytes: int
    activations_bytes: int
    buffers_bytes: int
    cache_bytes: int
    context_bytes: int
    borderline: bool


class ModelSize(Record):
    parameters: int
    trainable_parameters: int
    forward_flops_per_sample: int


class WholeJob(Record):
    total_s: float
    total_range_s: list[float]
    phases_s: dict[str, float]
    steps: int
    steps_per_epoch: int | None
    evaluations: int
    saves: int
    checkpoint_bytes: int


class Simulation(Charted):
    """What `simulate` gives. Times are in seconds, and a range holds 80% of real runs."""

    _command = "simulate"
    _has_page = True

    format: int
    step_time_s: float
    step_time_range_s: list[float]
    doubt: Any
    global_batch: int
    samples_per_s: float
    tokens_per_s: float | None
    epoch_time_s: float | None
    run_time_s: float | None
    whole_job: WholeJob | None
    preprocess_samples_per_s: float | None
    fits: bool
    fits_gpu: bool
    fits_host: bool
    memory: Memory
    model: ModelSize
    bottleneck: str
    breakdown_s: dict[str, float]
    traffic_bytes: dict[str, int]
    gpu_busy_s: float
    mfu: float
    notes: list[str]
    assumptions: list[Any]
    unmodelled: list[Any]
    anchoring: Any


class Option(Record):
    """One alternative of a comparison. `speedup` is its samples a second over the baseline's."""

    changes: Keys
    speedup: float
    speedup_range: list[float]
    speedup_before: float
    speedup_at_x4: float | None
    verdict: str
    reason: str
    makes_fit: bool
    depends_on: str | None
    measure: str | None
    over_observed: Any
    settings: Keys
    speedup_with_same_settings: float | None
    replanned: Any
    cost: Any
    payback: Any
    result: Simulation


class Method(Record):
    """The baseline and the options under one way of tuning: QLoRA, LoRA or in full."""

    method: str | None
    global_batch: int | None
    baseline: Simulation
    baseline_settings: Keys
    baseline_cost: Any
    options: list[Option]
    sweep: Any


class Comparison(Charted, Method):
    """What `compare` gives."""

    _command = "compare"
    _has_page = True

    format: int
    methods: list[Method]


class Plan(Record):
    """One way to run a job. Every function takes it, or its `scenario`, as a scenario."""

    scenario: Keys
    machine: str | None
    gpus: int
    nodes: int
    devices: list[int]
    framework: str
    degrees: dict[str, int]
    step_time_s: float
    samples_per_s: float
    time_s: float | None
    gpu_hours: float | None
    cost: float | None
    cost_per_hour: float | None
    spare_bytes: int
    reserve_bytes: int
    has_room: bool
    within_limits: bool
    ties: bool
    why: str
    result: Simulation | None


class Baseline(Plan):
    """A job as its own files run it, and what the best plan changes in them."""

    speedup: float | None
    changes: Keys | None
    lines: list[Any] | None
    unwritten: Keys | None


class Plans(Charted):
    """What `plan` gives. `plans` has the best first; if it is empty, see `nearest`."""

    _command = "plan"
    _has_page = True

    format: int
    goal: str
    global_batch: list[int]
    global_batch_chosen: bool
    framework_chosen: bool
    searched: int
    simulated: int
    plans: list[Plan]
    alternatives: list[Plan]
    frontier: list[Plan]
    ruled_out: list[Any]
    break_even: list[Any]
    baseline: Baseline | None
    nearest: Any
    written: list[str]
    notes: list[str]
    unmodelled: list[Any]

    @property
    def best(self) -> Plan | None:
        """The first of `plans`, or None if nothing is feasible."""
        return next(iter(self.plans), None)


class Finding(Record):
    """A cause of slowness. `changes` is its fix as keys, for `compare` or `simulate`."""

    cause: str
    kind: str
    certainty: str
    evidence: str
    fix: str
    lines: list[str]
    changes: Keys
    speedup: float | None
    speedup_range: list[float] | None
    check: str | None
    would_need: Keys
    other_fixes: list[Any]


class Diagnosis(Charted):
    """What `explain` gives. `findings` has the largest gain first."""

    _command = "explain"
    _has_page = True

    format: int
    verdict: str
    healthy: bool
    unmodelled: list[Any]
    run: Any
    unexplained: Any
    contrasts: list[Any]
    findings: list[Finding]
    together: Any
    notes: list[str]
    result: Simulation | None


class Profile(Charted):
    """What `calibrate` gives: a machine and its measured rates, for `machine=`."""

    _command = "calibrate"

    format: int
    cluster: Keys
    inferred: list[str]
    warnings: list[str]
    notes: list[str]
    left_out: list[Any]
    measured: Keys
    residuals: list[Any]
    node_names: list[str]
    setups: list[Keys]
    logs: list[Any]
    readings: list[Any]


class Job(Result):
    """What `import_job` gives. Every function takes it in place of the files."""

    _command = "import"

    scenario: Keys
    model_name: str | None
    origins: Keys
    missing: list[str]
    supply: Keys
    unmodelled: list[Any]
    unread: list[str]
    launcher: str | None
    front_end: str
    environment: dict[str, str]
    notes: list[str]


class Checkup(Result):
    """What `doctor` gives."""

    _command = "doctor"

    format: int
    findings: list[Finding]
    not_checked: list[Any]
    passed: list[str]
    notes: list[str]
    machine: dict[str, str]
    cluster: Keys


class Collective(Result):
    """What `collective` gives. Its rates are in GB/s, as nccl-tests defines them."""

    _command = "collective"

    format: int
    time_s: float
    algbw_gbps: float
    busbw_gbps: float
    algorithm: str
    limited_by: str
    notes: list[str]
    assumptions: list[Any]


class Topology(Result):
    """What `topology` gives."""

    _command = "topology"

    format: int
    cluster: Keys
    drawing: str
    notes: list[str]
    assumptions: list[Any]


class Catalog(Result):
    """What `catalog` gives. A topic that was not asked for is None."""

    _command = "list"

    gpus: list[Any] | None
    machines: list[Any] | None
    models: list[Any] | None
    keys: list[Any] | None

    def to_pandas(self) -> "DataFrame":
        """One row for each entry, with its `topic`. Needs `stepsim[pandas]`."""
        try:
            import pandas
        except ImportError as error:
            raise ImportError("to_pandas() needs pandas: pip install 'stepsim[pandas]'") from error

        topics = self.to_dict().items()
        return pandas.DataFrame([row | {"topic": name} for name, rows in topics for row in rows])
