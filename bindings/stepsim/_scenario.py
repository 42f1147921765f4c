"""A scenario as typed objects. Made by scripts/python-types, so do not edit it."""

# fmt: off
import os
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, ClassVar, Literal

from ._section import Section


@dataclass(kw_only=True, repr=False, slots=True)
class Network(Section):
    """The keys under `cluster.network`. What is None is left to its default."""

    _key: ClassVar[str] = "cluster.network"

    kind: Literal["ethernet", "roce", "infiniband", "efa"] | None = None
    """The network between nodes; `ethernet` is TCP. Default: `infiniband` between SXM boards, else
    `ethernet`."""
    speed: str | None = None
    """The speed of one NIC. Default: by kind and GPU."""
    nics_per_node: int | None = None
    """NICs of a node that the job uses. Default: 1; as in a DGX for SXM boards with no `speed`
    given."""
    gpudirect: bool | None = None
    """Whether NICs read GPU memory directly (GPUDirect RDMA). Default: by kind and GPU."""
    latency: str | timedelta | None = None
    """The delay between two nodes, one way. Default: by kind."""
    oversubscription: float | None = None
    """What a leaf switch's NICs can send, over what its uplinks to the spine can. Default: the
    fabric does not block."""
    rails: bool | None = None
    """Whether each leaf switch joins the NICs of one number, rather than whole nodes. Default:
    `true` with several NICs a node."""
    nodes_per_leaf: int | None = None
    """Nodes on one leaf switch. Default: as 32 ports allow."""
    scattered: bool | None = None
    """Whether the job's nodes lie all over the cluster, rather than leaf by leaf in the order of
    their ranks. Default: `false`."""
    slow_link: float | None = None
    """The speed of one of the job's NICs, as a share of the others'. Default: none is slow."""


@dataclass(kw_only=True, repr=False, slots=True)
class Cluster(Section):
    """The keys under `cluster`. What is None is left to its default."""

    _key: ClassVar[str] = "cluster"

    gpu: str | dict[str, Any] | list[Any] | None = None
    """A name from `catalog("gpus")` or a GPU of your own; or a list, one for each GPU of a node.
    Required."""
    gpus_per_node: int | None = None
    """GPUs that the job uses on each node. Default: 1, or the length of a list of GPUs or slots."""
    nodes: int | None = None
    """Machines that the job uses, all alike. Default: `1`."""
    nvlink: str | list[list[int]] | list[tuple[int, int]] | None = None
    """`pairs` is a bridge on each adjacent pair; `mesh` is direct links, as in a DGX-1 or a 4-GPU
    HGX board. Default: by GPU."""
    pcie: str | list[str] | None = None
    """Generation and lanes of the slots; or a list, one for each GPU of a node. Default: by GPU."""
    p2p: bool | None = None
    """Whether GPUs reach each other directly over PCIe. If not, they go through host memory.
    Default: by GPU."""
    sockets: int | None = None
    """CPU sockets that the GPUs are spread over. Default: a usual host."""
    gpus_per_pcie_switch: int | None = None
    """GPUs that share one PCIe uplink. Default: a usual host."""
    cpu_cores: int | None = None
    """CPU cores of a node. Default: a usual host."""
    ram: str | None = None
    """Host memory of a node. Default: enough, and the need is reported."""
    ram_speed: str | None = None
    """Bandwidth of a node's host memory. Default: a usual host."""
    nvme_speed: str | None = None
    """Bandwidth of a node's NVMe drives together. Default: a usual host."""
    power_limit: str | None = None
    """The power limit of each GPU (nvidia-smi -pl). Default: the GPU's own."""
    gpu_memory: str | None = None
    """Memory of each GPU. Default: the GPU's own."""
    gpu_memory_in_use: str | None = None
    """What a desktop or another process holds of each GPU's memory. Default: nothing."""
    slow_gpu: float | None = None
    """The speed of one of the job's GPUs, as a share of the others'. Default: none is slow."""
    network: Network = field(default_factory=Network)
    measured: dict[str, Any] | None = None
    """The rates that a profile measured."""


@dataclass(kw_only=True, repr=False, slots=True)
class Offload(Section):
    """The keys under `training.offload`. What is None is left to its default."""

    _key: ClassVar[str] = "training.offload"

    optimizer: Literal["none", "cpu", "nvme"] | None = None
    """Where optimizer state is kept, if not on the GPU. The CPU then runs the optimizer. Default:
    `none`."""
    params: Literal["none", "cpu", "nvme"] | None = None
    """Where weights are kept between uses, if not on the GPU. Default: `none`."""
    activations: Literal["none", "cpu", "nvme"] | None = None
    """Where saved activations wait for the backward pass, if not on the GPU. Default: `none`."""
    pin_memory: bool | None = None
    """Whether offloaded tensors are in pinned host memory. Default: `true`."""


@dataclass(kw_only=True, repr=False, slots=True)
class Peft(Section):
    """The keys under `training.peft`. What is None is left to its default."""

    _key: ClassVar[str] = "training.peft"

    method: Literal["none", "lora", "prefix"] | None = None
    """Trains adapters or a prefix, and freezes the model. Default: `lora` given a rank or targets,
    `prefix` given a length, else `none`."""
    rank: int | None = None
    """LoRA's rank. Default: 8."""
    targets: str | list[str] | None = None
    """The modules that get LoRA adapters, or `all-linear`. Default: `all-linear`."""
    length: int | None = None
    """Tokens of a trained prefix. Default: 128."""


@dataclass(kw_only=True, repr=False, slots=True)
class Evaluation(Section):
    """The keys under `training.evaluation`. What is None is left to its default."""

    _key: ClassVar[str] = "training.evaluation"

    samples: float | None = None
    """Samples of one evaluation. Below 1: that share of `data.samples`, which is held out. Default:
    no evaluation."""
    batch: int | None = None
    """Samples per rank in a pass of an evaluation. Default: `micro_batch`."""
    every_steps: float | None = None
    """Steps between evaluations. Below 1: that share of the run. 0: never. Default: `per_epoch`
    decides."""
    per_epoch: float | None = None
    """Evaluations in each epoch. Default: 1."""


@dataclass(kw_only=True, repr=False, slots=True)
class Save(Section):
    """The keys under `training.save`. What is None is left to its default."""

    _key: ClassVar[str] = "training.save"

    every_steps: float | None = None
    """Steps between checkpoints. Below 1: that share of the run. 0: never. Default: `per_epoch`
    decides."""
    per_epoch: float | None = None
    """Checkpoints in each epoch. Default: only the final weights are written."""
    with_optimizer: bool | None = None
    """Whether a checkpoint holds the optimizer's state beside the weights. Default: `true`."""
    speed: str | None = None
    """How fast a node can write to the storage of the checkpoints. Default:
    `cluster.nvme_speed`."""


@dataclass(kw_only=True, repr=False, slots=True)
class Startup(Section):
    """The keys under `training.startup`. What is None is left to its default."""

    _key: ClassVar[str] = "training.startup"

    pretrained: bool | None = None
    """Whether the job begins by reading weights from disk. Default: by framework."""
    load_speed: str | None = None
    """How fast a node can read from the storage of the weights. Default: `cluster.nvme_speed`."""
    build_time: str | timedelta | None = None
    """Time spent building C++ and CUDA extensions. Default: they are already built."""
    compile_time: str | timedelta | None = None
    """Time that torch.compile takes before the first step. Default: by model."""


@dataclass(kw_only=True, repr=False, slots=True)
class Training(Section):
    """The keys under `training`. What is None is left to its default."""

    _key: ClassVar[str] = "training"

    framework: Literal[
        "pytorch", "hf-trainer", "lightning", "composer", "torchtitan", "torchtune", "megatron",
        "nanotron", "fused"
    ] | None = None
    """The training loop. `hf-trainer` stands also for Accelerate, TRL, LLaMA-Factory, ms-swift and
    Axolotl, `megatron` for NeMo, and `fused` for hand-fused kernels as in llm.c. Default:
    `hf-trainer`."""
    strategy: Literal[
        "single", "dp", "ddp", "zero0", "zero1", "zero2", "zero3", "fsdp", "fsdp-grad-op", "hsdp",
        "layer-split"
    ] | None = None
    """How the GPUs share the work. `dp` is nn.DataParallel, `zero0` to `zero3` are DeepSpeed's
    stages or the framework's equivalent, and `layer-split` is device_map="auto". Default: `single`
    on one GPU, else `ddp`."""
    shard_group: int | None = None
    """GPUs in one shard group. `hsdp` shards everything within it, `zero3` keeps a second copy of
    the weights within it (hpZ), and `zero1` shards optimizer state within it. Default: a node under
    `hsdp`, else all GPUs."""
    fsdp_version: int | None = None
    """1 is FullyShardedDataParallel, and 2 is fully_shard. Default: by framework."""
    objective: Literal["supervised", "dpo"] | None = None
    """`dpo` has two sequences a sample, and a forward pass of the reference model. Default:
    `supervised`."""
    offload: Offload = field(default_factory=Offload)
    cpu_threads: int | None = None
    """CPU threads of each rank (OMP_NUM_THREADS). Default: the node's cores, shared by its
    ranks."""
    micro_batch: int | None = None
    """Samples per data-parallel rank per pass. Under `dp` each GPU counts as a rank; `layer-split`
    is one rank. Default: `1`."""
    grad_accum: int | None = None
    """Passes per optimizer step, and so a pipeline's number of micro-batches. Default: `1`."""
    seq_len: int | None = None
    """Tokens per sample, image tokens included. Default: the model's limit, up to 2048."""
    target_len: int | None = None
    """Decoder tokens per sample of an encoder-decoder. Default: `seq_len`."""
    image_size: int | None = None
    """Pixels per side of an image model's input. Default: the model's own, or 224."""
    images_per_sample: int | None = None
    """Images in each sample of a vision-language model. Default: 1."""
    image_pixels: int | None = None
    """Pixels of each image of a vision-language model. Default: by model."""
    train_vision: bool | None = None
    """Whether a vision-language model's vision tower is trained. Default: `false`."""
    precision: Literal[
        "fp32", "tf32", "fp16-amp", "bf16-amp", "fp16", "bf16", "pure-bf16", "pure-fp16", "fp8"
    ] | None = None
    """`-amp`: fp32 weights under autocast. `fp16`, `bf16`: 16-bit weights, with an fp32 master copy
    in the optimizer. `pure-`: no fp32 copy. Default: `bf16`; `fp16` before Ampere."""
    attention: Literal["eager", "sdpa", "flash1", "flash2", "flash3", "cudnn"] | None = None
    """The attention kernel. Default: `sdpa` where the model has it."""
    checkpointing: Literal["none", "full", "selective"] | bool | float | None = None
    """What is recomputed in the backward pass instead of kept. Default: `none`."""
    optimizer: Literal[
        "adamw", "adamw-fused", "adamw-8bit", "adafactor", "sgd", "lamb", "lion"
    ] | None = None
    """The optimizer. Default: `adamw`."""
    peft: Peft = field(default_factory=Peft)
    quantization: Literal["none", "nf4", "int8", "int4"] | None = None
    """How frozen weights are stored. Default: `none`."""
    compile: bool | None = None
    """Whether the model runs under torch.compile. Default: `false`."""
    fused_loss: bool | None = None
    """Whether the loss is computed without keeping all logits. Default: by framework."""
    fused_norm: bool | None = None
    """Whether each normalisation is one kernel. Default: by framework."""
    channels_last: bool | None = None
    """Whether convolutions use the NHWC layout. Default: `false`."""
    tensor_parallel: int | None = None
    """GPUs that split each matrix. Data-parallel ranks = GPUs / (tensor x pipeline x context).
    Default: 1."""
    pipeline_parallel: int | None = None
    """Pipeline stages. Default: 1."""
    context_parallel: int | None = None
    """GPUs that split each sequence. Default: 1."""
    expert_parallel: int | None = None
    """GPUs that split the experts. Default: 1."""
    virtual_stages: int | None = None
    """Interleaved stages on each GPU of a pipeline. Default: 1."""
    pipeline_schedule: Literal["1f1b", "gpipe"] | None = None
    """The order of a pipeline's passes. Default: `1f1b`."""
    context_method: Literal["ring", "ulysses"] | None = None
    """How context-parallel ranks exchange attention inputs; `ulysses` is all-to-all. Default:
    `ring`."""
    sequence_parallel: bool | None = None
    """Whether tensor-parallel ranks also split norms and dropout. Default: by framework."""
    overlap_tensor_comm: bool | None = None
    """Whether sequence parallelism gathers and scatters beside its products (tp_comm_overlap, async
    TP). Default: `true` for a dense model under `megatron` with `overlap_comm: true`."""
    expert_tensor_parallel: int | None = None
    """GPUs that split each expert's matrices. Default: `tensor_parallel` if the GPUs suffice, else
    1."""
    expert_imbalance: float | None = None
    """The tokens that the busiest expert-parallel GPU gets, over the mean. Default: 1."""
    first_stage_layers: int | None = None
    """Layers on the first stage of a pipeline. Default: an even share."""
    last_stage_layers: int | None = None
    """Layers on its last stage. Default: an even share."""
    overlap_comm: bool | None = None
    """Whether gradients are reduced while the backward pass runs. Default: by framework."""
    bucket_size: str | None = None
    """The size of a gradient bucket. Default: by strategy."""
    reduce_dtype: Literal["fp32", "fp16", "bf16"] | None = None
    """The type of gradients on the wire. Default: by strategy and precision."""
    max_reuse_distance: float | None = None
    """ZeRO-3 keeps a gathered weight that is needed again within this many parameters. Default: as
    in DeepSpeed."""
    max_live_parameters: float | None = None
    """The most parameters that ZeRO-3 keeps gathered. Default: as in DeepSpeed."""
    prefetch_parameters: float | None = None
    """Parameters that ZeRO-3 gathers ahead of their use. Default: as in DeepSpeed."""
    sync_every_pass: bool | None = None
    """Whether gradients are reduced after each accumulation pass (no `no_sync`). Default: by
    framework and strategy."""
    legacy_ddp: bool | None = None
    """DDP as in PyTorch up to 1.8, which overlaps nothing where the head is tied to the embedding.
    Default: `false`."""
    sync_batch_norm: bool | None = None
    """Whether ranks exchange the statistics of each batch norm (SyncBatchNorm). Default:
    `false`."""
    broadcast_buffers: bool | None = None
    """Whether DDP sends rank 0's batch-norm statistics to all before a forward pass. Default: not
    simulated."""
    max_steps: float | None = None
    """Optimizer steps of the run. It beats `data.epochs`. Default: the epochs decide."""
    evaluation: Evaluation = field(default_factory=Evaluation)
    save: Save = field(default_factory=Save)
    startup: Startup = field(default_factory=Startup)


@dataclass(kw_only=True, repr=False, slots=True)
class Lengths(Section):
    """The keys under `data.lengths`. What is None is left to its default."""

    _key: ClassVar[str] = "data.lengths"

    mean: float | None = None
    """The mean tokens of a text, with `padding: longest`. Default: the time is an upper bound."""
    max: int | None = None
    """The tokens of the longest text. Default: `seq_len`."""
    deviation: float | None = None
    """The standard deviation of the texts' tokens. Default: 0.6 of the mean."""


@dataclass(kw_only=True, repr=False, slots=True)
class Preprocess(Section):
    """The keys under `data.preprocess`. What is None is left to its default."""

    _key: ClassVar[str] = "data.preprocess"

    per_sample: str | timedelta | None = None
    """Time that one process takes to preprocess a sample, with the cores to itself. Default: by
    tokens and images, once any `preprocess` key is stated."""
    processes: int | None = None
    """Processes that preprocess (num_proc). Default: 1."""
    threads: int | None = None
    """Threads that each of them keeps busy. Default: 1."""
    cached: bool | None = None
    """Whether an earlier run's preprocessed data is reused. Default: `false`."""
    every_rank: bool | None = None
    """Whether every rank preprocesses all samples. If not, a node's first does while the others
    wait. Default: `false`."""


@dataclass(kw_only=True, repr=False, slots=True)
class Data(Section):
    """The keys under `data`. What is None is left to its default."""

    _key: ClassVar[str] = "data"

    samples: float | None = None
    """Samples in one epoch. Default: no epoch time is given."""
    epochs: float | None = None
    """Passes over the dataset. Default: 1."""
    workers: int | None = None
    """Loader workers of each rank. Default: by framework."""
    cpu_per_sample: str | timedelta | None = None
    """Time that the loader takes for a sample. Default: `0s`."""
    host_per_sample: str | timedelta | None = None
    """Time for a sample in the training process itself, which no worker takes over. Default:
    `0s`."""
    bytes_per_sample: str | None = None
    """What is read from disk and copied to the GPU for a sample. Default: 0: batches arrive in
    time."""
    sharded: bool | None = None
    """If false, every rank reads every sample. Default: `true`."""
    padding: Literal["fixed", "longest"] | None = None
    """`fixed`: samples are padded or packed to `seq_len`. `longest`: `seq_len` is only a cut-off,
    and a batch is as long as its longest text. Default: `fixed`."""
    lengths: Lengths = field(default_factory=Lengths)
    group_by_length: bool | None = None
    """Whether the texts of a step are chosen to be of like length. Default: `false`."""
    padding_free: bool | None = None
    """Whether a batch's texts are joined end to end, with `padding: longest`. Default: `false`."""
    packing: bool | None = None
    """Whether texts are joined to fill `seq_len`. `samples` then counts texts, of `lengths.mean`
    tokens. Default: `false`."""
    persistent_workers: bool | None = None
    """Whether loader workers live on from one epoch to the next. Default: `false`."""
    preprocess: Preprocess = field(default_factory=Preprocess)


@dataclass(kw_only=True, repr=False, slots=True)
class Scenario(Section):
    """A whole job. What is None is left to a default, which the result's `assumptions` lists.

    >>> import stepsim
    >>> job = stepsim.Scenario(model="gpt2", cluster=stepsim.Cluster(gpu="t4"))
    >>> job.training.micro_batch = 4
    >>> stepsim.simulate(job).global_batch
    4
    """

    _key: ClassVar[str] = ""

    model: str | os.PathLike[str] | Any = None
    """A name from `catalog("models")`, a path to a config.json, a config, or a captured model."""
    cluster: Cluster = field(default_factory=Cluster)
    training: Training = field(default_factory=Training)
    data: Data = field(default_factory=Data)
    observed: str | dict[str, Any] | list[Any] | None = None
    """Real runs of it, as in "1.9s"."""
    plan: dict[str, Any] | None = None
    """What `plan` aims at."""
    prices: dict[str, Any] | None = None
    """What `compare` counts money with."""
    overrides: dict[str, Any] | None = None
    """Dotted keys that have no field, as in {"model.n_layer": 24}."""
