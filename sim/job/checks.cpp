#include "sim/job/checks.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/names.hpp"

namespace stepsim::sim {
namespace {

void check_shard_group(Job& job) {
  const Training& training = job.training();
  if (!training.shard_group.has_value()) return;
  const Strategy strategy = *training.strategy;
  const int ranks = job.layout.replicas();
  const char* const kind = job.layout.splits_model() ? "data-parallel GPUs" : "GPUs";
  if (strategy != Strategy::hsdp && strategy != Strategy::zero3 && strategy != Strategy::zero1) {
    job.notes.push_back(fmt::format(
        "shard_group has no effect under {}: it is for hsdp, zero1 and zero3.", name_of(strategy)));
    job.scenario.training.shard_group = Setting<int>{};
  } else if (*training.shard_group > ranks) {
    job.notes.push_back(
        fmt::format("shard_group is above the job's {} {}, which form one group.", ranks, kind));
    job.scenario.training.shard_group = ranks;
  } else if (ranks % *training.shard_group != 0) {
    int divisor = *training.shard_group;
    while (ranks % divisor != 0) --divisor;
    throw InputError("training.shard_group",
                     fmt::format("groups of {} do not divide the job's {} {}",
                                 *training.shard_group, ranks, kind),
                     fmt::format("the nearest smaller size that does is {}", divisor));
  }
}

void check_layout(Job& job) {
  const Strategy strategy = *job.training().strategy;
  if (strategy == Strategy::single && job.gpus() > 1) {
    throw InputError("training.strategy",
                     fmt::format("single runs on one GPU, and the cluster has {}", job.gpus()),
                     "use ddp, or set cluster.gpus_per_node and cluster.nodes to 1");
  }
  if (job.is_one_process() && *job.scenario.cluster.nodes > 1) {
    throw InputError("training.strategy",
                     fmt::format("{} runs in one process, so it cannot span {} nodes",
                                 name_of(strategy), *job.scenario.cluster.nodes),
                     strategy == Strategy::dp ? "use ddp" : "use fsdp or zero3");
  }
  if (job.runtime == Runtime::layer_split) {
    job.notes.emplace_back("layer-split adds memory, not speed: only one GPU works at a time.");
  }
  check_shard_group(job);
}

void check_offload(Job& job) {
  const Training& training = job.training();
  const std::string_view strategy = name_of(*training.strategy);
  const bool params = training.offload.params != OffloadTarget::none;
  const bool optimizer = training.offload.optimizer != OffloadTarget::none;
  if (!params && !optimizer) return;

  const char* key = params ? "training.offload.params" : "training.offload.optimizer";
  if (job.is_one_process()) {
    throw InputError(key,
                     fmt::format("{} cannot train with offloaded weights or optimizer", strategy),
                     "use training.strategy: zero3 or fsdp");
  }
  if (job.runtime == Runtime::fsdp) {
    if (training.offload.params == OffloadTarget::nvme ||
        training.offload.optimizer == OffloadTarget::nvme) {
      throw InputError(
          training.offload.params == OffloadTarget::nvme ? key : "training.offload.optimizer",
          "FSDP does not offload to NVMe", "use cpu, or training.strategy: zero3");
    }
    if (params != optimizer)
      job.notes.emplace_back("FSDP offloads weights, gradients and the optimizer together.");
  } else if (training.strategy == Strategy::single || training.strategy == Strategy::ddp) {
    job.notes.push_back(fmt::format("{} has no offload of its own, so this is DeepSpeed's ZeRO-{}.",
                                    strategy, params ? 3 : 2));
  } else if (training.strategy == Strategy::zero0) {
    job.notes.emplace_back("DeepSpeed ignores offload in stage 0.");
  } else if (params && job.runtime != Runtime::zero3) {
    job.notes.emplace_back("DeepSpeed ignores offload.params below stage 3.");
  }
  if (job.runtime == Runtime::zero && training.offload.optimizer == OffloadTarget::nvme) {
    job.notes.emplace_back(
        "Below stage 3, DeepSpeed keeps an offloaded optimizer in host memory, not on NVMe.");
  }
  if (job.runtime != Runtime::fsdp && optimizer && *training.optimizer > Optimizer::adamw_fused) {
    job.notes.push_back(fmt::format("Offloaded, {} is taken to be DeepSpeed's CPU Adam.",
                                    name_of(*training.optimizer)));
  }
}

void check_types(Job& job) {
  const Training& training = job.training();
  const Precision precision = *training.precision;
  if (training.quantization != Quantization::none &&
      training.peft.method.value_or(PeftMethod::none) == PeftMethod::none) {
    throw InputError("training.quantization",
                     "quantized weights are frozen, which leaves nothing to train",
                     "add adapters with --lora (training.peft.method: lora)");
  }
  const Gpu& oldest = *std::ranges::min_element(*job.scenario.cluster.gpu, {}, &Gpu::architecture);
  if (precision == Precision::fp8 && oldest.fp8.value() == 0) {
    throw InputError("training.precision", fmt::format("{} has no fp8 units", oldest.name),
                     "use bf16 (fp16 before Ampere), or an Ada, Hopper or Blackwell GPU");
  }
  if (oldest.architecture == Architecture::pascal && (is_fp16(precision) || is_bf16(precision))) {
    job.notes.push_back(fmt::format(
        "{} has no tensor cores: 16 bits save memory, but multiply no faster.", oldest.name));
  } else if (oldest.architecture < Architecture::ampere && is_bf16(precision)) {
    job.notes.push_back(
        fmt::format("{} emulates bf16, more slowly than fp32. Use fp16.", oldest.name));
  }
  const Attention attention = training.attention.value_or(Attention::eager);
  const Architecture needed =
      attention == Attention::flash3 ? Architecture::hopper : Architecture::ampere;
  if (attention >= Attention::flash2 && oldest.architecture < needed) {
    job.notes.push_back(fmt::format("{} does not run on {}. This is sdpa's time.",
                                    name_of(attention), oldest.name));
  }
  const bool has_master = precision == Precision::bf16 || precision == Precision::fp16;
  const bool own_optimizer = job.runtime == Runtime::replicated || job.is_one_process();
  if (job.habits.always_autocasts && has_master && own_optimizer &&
      !training.peft.method.has_value()) {
    job.notes.push_back(fmt::format(
        "Without DeepSpeed or FSDP, the Trainer's --{0} is precision: {0}-amp if the model was "
        "loaded in fp32, or else pure-{0}, which takes half the memory. State yours.",
        name_of(precision)));
  }
  if (job.runtime == Runtime::data_parallel && job.habits.always_autocasts &&
      is_autocast(precision)) {
    job.notes.emplace_back(
        "Under dp the Trainer leaves autocast out, so the model computes in fp32.");
  }
}

void check_lengths(Job& job, const workload::ModelInputs& inputs) {
  const Training& training = job.training();
  const Data& data = job.scenario.data;
  if (inputs.modality == workload::Modality::image) {
    job.scenario.training.seq_len = Setting<int>{};
    return;
  }
  if (inputs.max_seq_len > 0 && *training.seq_len > inputs.max_seq_len) {
    job.notes.push_back(
        fmt::format("seq_len is past the config's limit of {} tokens.", inputs.max_seq_len));
  }
  if (data.lengths.mean.has_value() && data.lengths.max.stated() &&
      *data.lengths.mean > *data.lengths.max) {
    throw InputError("data.lengths.mean",
                     fmt::format("the mean, {}, is above the maximum, {}", *data.lengths.mean,
                                 *data.lengths.max),
                     "correct one of the two");
  }
  if (data.padding == Padding::longest && !data.lengths.mean.has_value()) {
    job.notes.emplace_back(
        "seq_len is only a cut-off, so this time is an upper bound. Give data.lengths.mean, or the "
        "texts with --dataset, for the usual step.");
  } else if (data.padding == Padding::fixed && data.lengths.mean.has_value() &&
             data.packing != true) {
    job.notes.emplace_back("data.lengths has no effect unless data.padding is longest.");
  }
}

}  // namespace

void check(Job& job, const workload::ModelInputs& inputs) {
  check_layout(job);
  check_offload(job);
  check_types(job);
  note_unused_keys(job, inputs);
  check_lengths(job, inputs);
}

}  // namespace stepsim::sim
