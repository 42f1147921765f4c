#include "core/keys.hpp"

#include <initializer_list>

namespace stepsim {
namespace {

// Wide enough for any real job, and narrow enough that products of counts stay exact.
constexpr Limits per_node{1, 128};
constexpr Limits cores{1, 4096};
constexpr Limits degree{1, 1e6};
constexpr Limits tokens{1, 1e8};
constexpr Limits byte_rate{1, 1e15};
constexpr Limits share{1e-3, 1};
constexpr Limits delay{0, 1e4};
constexpr Limits memory{1e6, 1e18};

void append(std::vector<Key>& keys, std::initializer_list<Key> more) {
  keys.insert(keys.end(), more);
}

// clang-format off
void append_training(std::vector<Key>& keys, Training& training) {
  append(keys, {
    {"training.framework", &training.framework,
     "The training loop. `hf-trainer` stands also for Accelerate, TRL, LLaMA-Factory, ms-swift and "
     "Axolotl, `megatron` for NeMo, and `fused` for hand-fused kernels as in llm.c."},
    {"training.strategy", &training.strategy,
     "How the GPUs share the work. `dp` is nn.DataParallel, `zero0` to `zero3` are DeepSpeed's "
     "stages or the framework's equivalent, and `layer-split` is device_map=\"auto\".",
     "`single` on one GPU, else `ddp`"},
    {"training.shard_group", &training.shard_group,
     "GPUs in one shard group. `hsdp` shards everything within it, `zero3` keeps a second copy of "
     "the weights within it (hpZ), and `zero1` shards optimizer state within it.",
     "a node under `hsdp`, else all GPUs", degree},
    {"training.fsdp_version", &training.fsdp_version,
     "1 is FullyShardedDataParallel, and 2 is fully_shard.", "by framework", {1, 2}},
    {"training.objective", &training.objective,
     "`dpo` has two sequences a sample, and a forward pass of the reference model."},
    {"training.offload.optimizer", &training.offload.optimizer,
     "Where optimizer state is kept, if not on the GPU. The CPU then runs the optimizer."},
    {"training.offload.params", &training.offload.params,
     "Where weights are kept between uses, if not on the GPU."},
    {"training.offload.activations", &training.offload.activations,
     "Where saved activations wait for the backward pass, if not on the GPU."},
    {"training.offload.pin_memory", &training.offload.pin_memory,
     "Whether offloaded tensors are in pinned host memory.", "`true`"},
    {"training.cpu_threads", &training.cpu_threads,
     "CPU threads of each rank (OMP_NUM_THREADS).", "the node's cores, shared by its ranks", cores},

    {"training.micro_batch", &training.micro_batch,
     "Samples per data-parallel rank per pass. Under `dp` each GPU counts as a rank; "
     "`layer-split` is one rank.", {}, {1, 1e7}},
    {"training.grad_accum", &training.grad_accum,
     "Passes per optimizer step, and so a pipeline's number of micro-batches.", {}, {1, 1e6}},
    {"training.seq_len", &training.seq_len,
     "Tokens per sample, image tokens included.", "the model's limit, up to 2048", tokens},
    {"training.target_len", &training.target_len,
     "Decoder tokens per sample of an encoder-decoder.", "`seq_len`", tokens},
    {"training.image_size", &training.image_size,
     "Pixels per side of an image model's input.", "the model's own, or 224", {1, 32768}},
    {"training.images_per_sample", &training.images_per_sample,
     "Images in each sample of a vision-language model.", "1", {0, 1e4}},
    {"training.image_pixels", &training.image_pixels,
     "Pixels of each image of a vision-language model.", "by model", {1, 1e9}},
    {"training.train_vision", &training.train_vision,
     "Whether a vision-language model's vision tower is trained.", "`false`"},

    {"training.precision", &training.precision,
     "`-amp`: fp32 weights under autocast. `fp16`, `bf16`: 16-bit weights, with an fp32 master "
     "copy in the optimizer. `pure-`: no fp32 copy.", "`bf16`; `fp16` before Ampere"},
    {"training.attention", &training.attention,
     "The attention kernel.", "`sdpa` where the model has it"},
    {"training.checkpointing", &training.checkpointing,
     "What is recomputed in the backward pass instead of kept."},
    {"training.optimizer", &training.optimizer, "The optimizer."},
    {"training.peft.method", &training.peft.method,
     "Trains adapters or a prefix, and freezes the model.",
     "`lora` given a rank or targets, `prefix` given a length, else `none`"},
    {"training.peft.rank", &training.peft.rank, "LoRA's rank.", "8", {1, 65536}},
    {"training.peft.targets", &training.peft.targets,
     "The modules that get LoRA adapters, or `all-linear`.", "`all-linear`"},
    {"training.peft.length", &training.peft.length,
     "Tokens of a trained prefix.", "128", {1, 1e6}},
    {"training.quantization", &training.quantization, "How frozen weights are stored."},
    {"training.compile", &training.compile, "Whether the model runs under torch.compile."},
    {"training.fused_loss", &training.fused_loss,
     "Whether the loss is computed without keeping all logits.", "by framework"},
    {"training.fused_norm", &training.fused_norm,
     "Whether each normalisation is one kernel.", "by framework"},
    {"training.channels_last", &training.channels_last,
     "Whether convolutions use the NHWC layout.", "`false`"},

    {"training.tensor_parallel", &training.tensor_parallel,
     "GPUs that split each matrix. Data-parallel ranks = GPUs / (tensor x pipeline x context).",
     "1", degree},
    {"training.pipeline_parallel", &training.pipeline_parallel, "Pipeline stages.", "1", degree},
    {"training.context_parallel", &training.context_parallel,
     "GPUs that split each sequence.", "1", degree},
    {"training.expert_parallel", &training.expert_parallel,
     "GPUs that split the experts.", "1", degree},
    {"training.virtual_stages", &training.virtual_stages,
     "Interleaved stages on each GPU of a pipeline.", "1", {1, 1024}},
    {"training.pipeline_schedule", &training.pipeline_schedule,
     "The order of a pipeline's passes.", "`1f1b`"},
    {"training.context_method", &training.context_method,
     "How context-parallel ranks exchange attention inputs; `ulysses` is all-to-all.", "`ring`"},
    {"training.sequence_parallel", &training.sequence_parallel,
     "Whether tensor-parallel ranks also split norms and dropout.", "by framework"},
    {"training.overlap_tensor_comm", &training.overlap_tensor_comm,
     "Whether sequence parallelism gathers and scatters beside its products (tp_comm_overlap, "
     "async TP).", "`true` for a dense model under `megatron` with `overlap_comm: true`"},
    {"training.expert_tensor_parallel", &training.expert_tensor_parallel,
     "GPUs that split each expert's matrices.", "`tensor_parallel` if the GPUs suffice, else 1", degree},
    {"training.expert_imbalance", &training.expert_imbalance,
     "The tokens that the busiest expert-parallel GPU gets, over the mean.", "1", {1, 1e3}},
    {"training.first_stage_layers", &training.first_stage_layers,
     "Layers on the first stage of a pipeline.", "an even share", {0, 1e5}},
    {"training.last_stage_layers", &training.last_stage_layers,
     "Layers on its last stage.", "an even share", {0, 1e5}},

    {"training.overlap_comm", &training.overlap_comm,
     "Whether gradients are reduced while the backward pass runs.", "by framework"},
    {"training.bucket_size", &training.bucket_size,
     "The size of a gradient bucket.", "by strategy", {1, 1e13}},
    {"training.reduce_dtype", &training.reduce_dtype,
     "The type of gradients on the wire.", "by strategy and precision"},
    {"training.max_reuse_distance", &training.max_reuse_distance,
     "ZeRO-3 keeps a gathered weight that is needed again within this many parameters.",
     "as in DeepSpeed"},
    {"training.max_live_parameters", &training.max_live_parameters,
     "The most parameters that ZeRO-3 keeps gathered.", "as in DeepSpeed"},
    {"training.prefetch_parameters", &training.prefetch_parameters,
     "Parameters that ZeRO-3 gathers ahead of their use.", "as in DeepSpeed"},
    {"training.sync_every_pass", &training.sync_every_pass,
     "Whether gradients are reduced after each accumulation pass (no `no_sync`).",
     "by framework and strategy"},
    {"training.legacy_ddp", &training.legacy_ddp,
     "DDP as in PyTorch up to 1.8, which overlaps nothing where the head is tied to the embedding.",
     "`false`"},
    {"training.sync_batch_norm", &training.sync_batch_norm,
     "Whether ranks exchange the statistics of each batch norm (SyncBatchNorm).", "`false`"},
    {"training.broadcast_buffers", &training.broadcast_buffers,
     "Whether DDP sends rank 0's batch-norm statistics to all before a forward pass.",
     "not simulated"},
  });
}

void append_whole_job(std::vector<Key>& keys, Training& training) {
  append(keys, {
    {"training.max_steps", &training.max_steps,
     "Optimizer steps of the run. It beats `data.epochs`.", "the epochs decide", {1, 1e15}},
    {"training.evaluation.samples", &training.evaluation.samples,
     "Samples of one evaluation. Below 1: that share of `data.samples`, which is held out.",
     "no evaluation", {0, 1e15}},
    {"training.evaluation.batch", &training.evaluation.batch,
     "Samples per rank in a pass of an evaluation.", "`micro_batch`", {1, 1e7}},
    {"training.evaluation.every_steps", &training.evaluation.interval.every_steps,
     "Steps between evaluations. Below 1: that share of the run. 0: never.",
     "`per_epoch` decides", {0, 1e15}},
    {"training.evaluation.per_epoch", &training.evaluation.interval.per_epoch,
     "Evaluations in each epoch.", "1", {0, 1e9}},
    {"training.save.every_steps", &training.save.interval.every_steps,
     "Steps between checkpoints. Below 1: that share of the run. 0: never.",
     "`per_epoch` decides", {0, 1e15}},
    {"training.save.per_epoch", &training.save.interval.per_epoch,
     "Checkpoints in each epoch.", "only the final weights are written", {0, 1e9}},
    {"training.save.with_optimizer", &training.save.with_optimizer,
     "Whether a checkpoint holds the optimizer's state beside the weights.", "`true`"},
    {"training.save.speed", &training.save.speed,
     "How fast a node can write to the storage of the checkpoints.", "`cluster.nvme_speed`", byte_rate},
    {"training.startup.pretrained", &training.startup.pretrained,
     "Whether the job begins by reading weights from disk.", "by framework"},
    {"training.startup.load_speed", &training.startup.load_speed,
     "How fast a node can read from the storage of the weights.", "`cluster.nvme_speed`", byte_rate},
    {"training.startup.build_time", &training.startup.build_time,
     "Time spent building C++ and CUDA extensions.", "they are already built", {0, 1e6}},
    {"training.startup.compile_time", &training.startup.compile_time,
     "Time that torch.compile takes before the first step.", "by model", {0, 1e6}},
  });
}

void append_data(std::vector<Key>& keys, Data& data) {
  append(keys, {
    {"data.samples", &data.samples, "Samples in one epoch.", "no epoch time is given", {1, 1e18}},
    {"data.epochs", &data.epochs, "Passes over the dataset.", "1", {1e-6, 1e9}},
    {"data.workers", &data.workers, "Loader workers of each rank.", "by framework", {0, 4096}},
    {"data.cpu_per_sample", &data.cpu_per_sample,
     "Time that the loader takes for a sample.", {}, delay},
    {"data.host_per_sample", &data.host_per_sample,
     "Time for a sample in the training process itself, which no worker takes over.", {}, delay},
    {"data.bytes_per_sample", &data.bytes_per_sample,
     "What is read from disk and copied to the GPU for a sample.", "0: batches arrive in time", {0, 1e13}},
    {"data.sharded", &data.sharded, "If false, every rank reads every sample.", "`true`"},
    {"data.padding", &data.padding,
     "`fixed`: samples are padded or packed to `seq_len`. `longest`: `seq_len` is only a cut-off, "
     "and a batch is as long as its longest text.", "`fixed`"},
    {"data.lengths.mean", &data.lengths.mean,
     "The mean tokens of a text, with `padding: longest`.", "the time is an upper bound", tokens},
    {"data.lengths.max", &data.lengths.max,
     "The tokens of the longest text.", "`seq_len`", tokens},
    {"data.lengths.deviation", &data.lengths.deviation,
     "The standard deviation of the texts' tokens.", "0.6 of the mean", {0, 1e8}},
    {"data.group_by_length", &data.group_by_length,
     "Whether the texts of a step are chosen to be of like length.", "`false`"},
    {"data.padding_free", &data.padding_free,
     "Whether a batch's texts are joined end to end, with `padding: longest`.", "`false`"},
    {"data.packing", &data.packing,
     "Whether texts are joined to fill `seq_len`. `samples` then counts texts, of `lengths.mean` "
     "tokens.", "`false`"},
    {"data.persistent_workers", &data.persistent_workers,
     "Whether loader workers live on from one epoch to the next.", "`false`"},
    {"data.preprocess.per_sample", &data.preprocess.per_sample,
     "Time that one process takes to preprocess a sample, with the cores to itself.",
     "by tokens and images, once any `preprocess` key is stated", delay},
    {"data.preprocess.processes", &data.preprocess.processes,
     "Processes that preprocess (num_proc).", "1", cores},
    {"data.preprocess.threads", &data.preprocess.threads,
     "Threads that each of them keeps busy.", "1", cores},
    {"data.preprocess.cached", &data.preprocess.cached,
     "Whether an earlier run's preprocessed data is reused.", "`false`"},
    {"data.preprocess.every_rank", &data.preprocess.every_rank,
     "Whether every rank preprocesses all samples. If not, a node's first does while the others wait.",
     "`false`"},
  });
}

}  // namespace

std::vector<Key> keys_of(Cluster& cluster) {
  return {
    {"cluster.gpu", &cluster.gpu,
     "A name from `stepsim list gpus` or a GPU of your own; or a list, one for each GPU of a node.",
     "required"},
    {"cluster.gpus_per_node", &cluster.gpus_per_node,
     "GPUs that the job uses on each node.", "1, or the length of a list of GPUs or slots", per_node},
    {"cluster.nodes", &cluster.nodes, "Machines that the job uses, all alike.", {}, {1, 1e5}},
    {"cluster.nvlink", &cluster.nvlink,
     "`pairs` is a bridge on each adjacent pair; `mesh` is direct links, as in a DGX-1 or a 4-GPU "
     "HGX board.", "by GPU"},
    {"cluster.pcie", &cluster.pcie,
     "Generation and lanes of the slots; or a list, one for each GPU of a node.", "by GPU"},
    {"cluster.p2p", &cluster.p2p,
     "Whether GPUs reach each other directly over PCIe. If not, they go through host memory.",
     "by GPU"},
    {"cluster.sockets", &cluster.sockets,
     "CPU sockets that the GPUs are spread over.", "a usual host", {1, 16}},
    {"cluster.gpus_per_pcie_switch", &cluster.gpus_per_pcie_switch,
     "GPUs that share one PCIe uplink.", "a usual host", per_node},
    {"cluster.cpu_cores", &cluster.cpu_cores, "CPU cores of a node.", "a usual host", cores},
    {"cluster.ram", &cluster.ram,
     "Host memory of a node.", "enough, and the need is reported", memory},
    {"cluster.ram_speed", &cluster.ram_speed,
     "Bandwidth of a node's host memory.", "a usual host", byte_rate},
    {"cluster.nvme_speed", &cluster.nvme_speed,
     "Bandwidth of a node's NVMe drives together.", "a usual host", byte_rate},
    {"cluster.power_limit", &cluster.power_limit,
     "The power limit of each GPU (nvidia-smi -pl).", "the GPU's own", {10, 1e4}},
    {"cluster.gpu_memory", &cluster.gpu_memory, "Memory of each GPU.", "the GPU's own", memory},
    {"cluster.gpu_memory_in_use", &cluster.gpu_memory_in_use,
     "What a desktop or another process holds of each GPU's memory.", "nothing"},
    {"cluster.slow_gpu", &cluster.slow_gpu,
     "The speed of one of the job's GPUs, as a share of the others'.", "none is slow", share},
    {"cluster.network.kind", &cluster.network.kind,
     "The network between nodes; `ethernet` is TCP.",
     "`infiniband` between SXM boards, else `ethernet`"},
    {"cluster.network.speed", &cluster.network.speed, "The speed of one NIC.", "by kind and GPU", byte_rate},
    {"cluster.network.nics_per_node", &cluster.network.nics_per_node,
     "NICs of a node that the job uses.", "1; as in a DGX for SXM boards with no `speed` given", per_node},
    {"cluster.network.gpudirect", &cluster.network.gpudirect,
     "Whether NICs read GPU memory directly (GPUDirect RDMA).", "by kind and GPU"},
    {"cluster.network.latency", &cluster.network.latency,
     "The delay between two nodes, one way.", "by kind", delay},
    {"cluster.network.oversubscription", &cluster.network.oversubscription,
     "What a leaf switch's NICs can send, over what its uplinks to the spine can.",
     "the fabric does not block", {1, 1e3}},
    {"cluster.network.rails", &cluster.network.rails,
     "Whether each leaf switch joins the NICs of one number, rather than whole nodes.",
     "`true` with several NICs a node"},
    {"cluster.network.nodes_per_leaf", &cluster.network.nodes_per_leaf,
     "Nodes on one leaf switch.", "as 32 ports allow", {1, 1e5}},
    {"cluster.network.scattered", &cluster.network.scattered,
     "Whether the job's nodes lie all over the cluster, rather than leaf by leaf in the order of "
     "their ranks.", "`false`"},
    {"cluster.network.slow_link", &cluster.network.slow_link,
     "The speed of one of the job's NICs, as a share of the others'.", "none is slow", share},
  };
}

std::vector<Key> keys_of(CollectiveScenario& scenario) {
  std::vector<Key> keys = keys_of(scenario.cluster);
  append(keys, {
    {"collective.op", &scenario.op, "The collective, run over all GPUs.", "required"},
    {"collective.bytes", &scenario.bytes, "The size column of nccl-tests.", "required", {0, 1e15}},
  });
  return keys;
}
// clang-format on

std::vector<Key> keys_of(Scenario& scenario) {
  std::vector<Key> keys = keys_of(scenario.cluster);
  append_training(keys, scenario.training);
  append_whole_job(keys, scenario.training);
  append_data(keys, scenario.data);
  return keys;
}

}  // namespace stepsim
