#include "formats/jobs/front_ends/megatron/megatron.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace stepsim::formats::jobs {
namespace {

// The layout's settings depend on each other, and are written by editing/layout_puts.cpp.
constexpr auto megatron_spellings = std::to_array<Spelling>({
    {"training.micro_batch", "*", "micro_batch_size=*"},
    {"training.seq_len", "*", "seq_length=*"},
    {"training.precision", "bf16", "fp8_format?= fp8_param_gather?= fp16?= bf16=true"},
    {"training.precision", "fp16", "fp8_format?= fp8_param_gather?= bf16?= fp16=true"},
    {"training.precision", "fp8", "fp16?= bf16=true fp8_format=hybrid"},
    {"training.attention", "flash2", "attention_backend=flash flash_attention_version?=2"},
    {"training.attention", "flash3", "attention_backend=flash flash_attention_version=3"},
    {"training.attention", "cudnn", "use_flash_attn?= attention_backend=fused"},
    {"training.attention", "sdpa", "use_flash_attn?= attention_backend?="},
    {"training.fused_loss", "*", "cross_entropy_loss_fusion=*"},
    {"training.max_steps", "*", "train_iters=*"},
    {"training.save.every_steps", "*", "save_interval=*"},
    {"data.workers", "*", "num_workers=*"},
});

bool is_megatron(const Sheet& settings, std::string_view) {
  return settings.written({"tensor_model_parallel_size", "pipeline_model_parallel_size"}) ||
         (settings.written({"num_layers", "encoder_num_layers"}) &&
          settings.written({"num_attention_heads"}) && settings.written({"micro_batch_size"}));
}

void read_megatron_batch(Job& job) {
  const Sheet& settings = job.settings;
  job.copy_number("training.seq_len", settings.find({"seq_length", "encoder_seq_length"}));
  job.copy_number("training.target_len", settings.find("decoder_seq_length"));
  job.copy_number("training.micro_batch", settings.find("micro_batch_size"));
  const Entry* const global = settings.find("global_batch_size");
  if (!global) return job.state("training.grad_accum", 1);
  job.divide_batch("training.grad_accum", *global, job.amount("training.micro_batch").value_or(0));
  if (job.misses("training.micro_batch"))
    job.miss("training.grad_accum", "it follows from the micro-batch", global->at, true);
}

void read_megatron_strategy(Job& job) {
  constexpr std::string_view key = "training.strategy";
  const Sheet& settings = job.settings;
  if (const Entry* torch = settings.first_on({"use_torch_fsdp2"})) {
    job.state("training.fsdp_version", 2, torch);
    return job.state(
        key, settings.first_on({"torch_fsdp2_no_reshard_after_forward"}) ? "fsdp-grad-op" : "fsdp",
        torch);
  }
  const Entry* const own = settings.first_on({"use_megatron_fsdp", "use_custom_fsdp"});
  const Entry* const distributed = settings.first_on({"use_distributed_optimizer"});
  const std::string shards = own           ? settings.word({"data_parallel_sharding_strategy"})
                             : distributed ? "optim"
                                           : "no_shard";
  const Entry* const copies = settings.find("num_distributed_optimizer_instances");
  const bool has_groups = job.number("training.shard_group", copies) > 1 && job.ranks() &&
                          is_one_of(shards, {"optim", "optim_grads_params"});
  job.state(key,
            shards == "no_shard"      ? "ddp"
            : shards == "optim"       ? "zero1"
            : shards == "optim_grads" ? "fsdp-grad-op"
            : has_groups              ? "hsdp"
                                      : "fsdp",
            own ? own : distributed);
  if (!has_groups) return;
  const double replicas = *job.ranks() * job.amount("training.context_parallel").value_or(1);
  job.state("training.shard_group", std::max(1.0, std::floor(replicas / *copies->number())),
            copies);
}

void read_megatron_reduction(Job& job) {
  const Sheet& settings = job.settings;
  const bool is_fsdp = holds(job.text("training.strategy"), "sdp");
  const Entry* const overlaps = settings.find("overlap_grad_reduce");
  if (!is_fsdp || settings.written({"overlap_grad_reduce"}))
    job.copy_switch("training.overlap_comm", overlaps);
  if (job.text("training.overlap_comm") == "true" &&
      settings.first_on({"use_distributed_optimizer"}) &&
      !settings.first_on({"overlap_param_gather"})) {
    job.leave_out(
        overlaps,
        "without --overlap-param-gather the weights' gather is exposed, which is a little slower");
  }

  const Entry* const narrow = settings.first_on({"grad_reduce_in_bf16"});
  const Entry* const wide = settings.first_on({"accumulate_allreduce_grads_in_fp32"});
  const bool is_fp16 = job.text("training.precision") == "fp16";
  if (narrow) {
    job.state("training.reduce_dtype", "bf16", narrow);
  } else if (is_fp16 ? wide != nullptr : is_fsdp) {  // Under bf16 that is its default.
    job.state("training.reduce_dtype", "fp32", wide);
  }
  const Entry* const bucket = settings.find("ddp_bucket_size");
  if (const auto count = job.number("training.bucket_size", bucket);
      count > 0 && !is_fsdp && job.text("training.overlap_comm") == "true") {
    const double bytes = narrow || (is_fp16 && !wide) ? 2 : 4;
    job.state("training.bucket_size", fmt::format("{:.0f}B", *count * bytes), bucket);
  }
}

void read_megatron_kernels(Job& job) {
  const Sheet& settings = job.settings;
  const Entry* const backend =
      settings.first_on({"attention_backend", "use_flash_attn", "use_flash_attn_v2"});
  const std::string kernel = backend ? backend->word() : "auto";
  const bool is_newer = is_one_of(settings.word({"flash_attention_version"}), {"3", "4"});
  if (kernel != "auto") {
    job.state("training.attention",
              kernel == "fused"                         ? "cudnn"
              : is_one_of(kernel, {"unfused", "local"}) ? "eager"
              : is_newer                                ? "flash3"
                                                        : "flash2",
              backend);
  }
  job.copy_switch("training.fused_loss", settings.first_on({"cross_entropy_loss_fusion"}));
  const Entry* const optimizer = settings.find("optimizer");
  read_optimizer(job, optimizer);
  if (job.text("training.optimizer") == "adamw")
    job.state("training.optimizer", "adamw-fused", optimizer);
}

void read_megatron_schedule(Job& job) {
  const Sheet& settings = job.settings;
  job.copy_number("training.max_steps", settings.find("train_iters"));
  job.copy_number("data.samples", settings.find("train_samples"));
  job.copy_number("data.workers", settings.find("num_workers"));
  if (settings.find("save"))
    job.copy_number("training.save.every_steps", settings.find("save_interval"));
  const Entry* const interval = settings.find("eval_interval");
  const Entry* const rounds = settings.find("eval_iters");
  const Entry* const global = settings.find({"eval_global_batch_size", "global_batch_size"});
  if (interval && rounds && rounds->number() > 0 && global && global->number() > 0) {
    job.state("training.evaluation.samples", *rounds->number() * *global->number(), rounds);
    job.copy_number("training.evaluation.every_steps", interval);
  }
}

void read_megatron(Job& job) {
  const Sheet& settings = job.settings;
  job.state("training.framework", "megatron");
  read_megatron_model(job);
  if (const Entry* named = settings.find("model");
      named && !job.facts.contains("model") && job.known("model", named))
    job.state("model", named->value, named);
  read_megatron_layout(job);
  read_megatron_batch(job);

  const bool has_deepspeed = read_deepspeed(job);
  if (const Entry* offload = settings.first_on({"optimizer_cpu_offload", "cpu_optimizer"}))
    job.state("training.offload.optimizer", "cpu", offload);
  if (const Entry* offload = settings.first_on({"cpu_offloading_num_layers"}))
    job.state("training.offload.activations", "cpu", offload);
  const Entry* const type = settings.first_on({"fp8_format", "bf16", "fp16"});
  job.state("training.precision",
            !type                        ? "fp32"
            : type->name == "fp8_format" ? "fp8"
                                         : type->name,
            type);
  if (has_deepspeed) {
    read_deepspeed_bucket(job);
  } else {
    read_megatron_strategy(job);
    read_megatron_reduction(job);
  }
  read_megatron_kernels(job);
  read_megatron_schedule(job);
}

}  // namespace

const FrontEnd megatron{.name = "megatron",
                        .defaults =
                            "optimizer=adam num_workers=2 sequence_parallel=false "
                            "tp_comm_overlap=false overlap_grad_reduce=false eval_iters=100 "
                            "data_parallel_sharding_strategy=optim_grads_params",
                        .recognises = is_megatron,
                        .read = read_megatron,
                        .spellings = megatron_spellings};

}  // namespace stepsim::formats::jobs
