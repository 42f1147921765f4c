// The keys are those of deepspeed/runtime/zero/config.py, accelerate/commands/config/ and
// TrainingArguments._process_fsdp_args. tests/frameworks/ loads them with each.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "core/names.hpp"
#include "formats/launch/configs.hpp"

namespace stepsim::formats {
namespace {

bool offloads(const Training& training) {
  return training.offload.optimizer != OffloadTarget::none ||
         training.offload.params != OffloadTarget::none;
}

int stage_of(const Training& training) {
  if (training.strategy == Strategy::single || training.strategy == Strategy::ddp)
    return training.offload.params != OffloadTarget::none ? 3 : 2;
  return static_cast<int>(*training.strategy) - static_cast<int>(Strategy::zero0);
}

Node offload_node(OffloadTarget target, const Training& training) {
  Node::Map members{{"device", name_of(target)},
                    {"pin_memory", training.offload.pin_memory.value_or(true)}};
  if (target == OffloadTarget::nvme) members.emplace_back("nvme_path", "/local_nvme");
  return members;
}

Node zero_node(const Training& training) {
  const int stage = stage_of(training);
  Node::Map zero{{"stage", stage}};
  if (stage == 0) return zero;
  const double element = training.reduce_dtype == ReduceType::fp32 ? 4 : 2;
  const double bucket = std::max(1.0, std::round(training.bucket_size->value() / element));
  zero.insert(zero.end(), {{"overlap_comm", *training.overlap_comm},
                           {"contiguous_gradients", true},
                           {"reduce_bucket_size", bucket}});
  if (training.offload.optimizer != OffloadTarget::none)
    zero.emplace_back("offload_optimizer", offload_node(*training.offload.optimizer, training));
  if (stage < 3) return zero;

  if (training.offload.params != OffloadTarget::none)
    zero.emplace_back("offload_param", offload_node(*training.offload.params, training));
  if (training.shard_group.has_value())
    zero.emplace_back("zero_hpz_partition_size", *training.shard_group);
  zero.insert(zero.end(),
              {{"stage3_prefetch_bucket_size", std::round(*training.prefetch_parameters)},
               {"stage3_max_live_parameters", std::round(*training.max_live_parameters)},
               {"stage3_max_reuse_distance", std::round(*training.max_reuse_distance)},
               {"stage3_gather_16bit_weights_on_model_save", true}});
  return zero;
}

/// FSDP 2 takes whether to reshard, and FSDP 1 the name of a strategy.
Node resharding_of(const Training& training) {
  const bool reshards = training.strategy != Strategy::fsdp_grad_op;
  if (training.fsdp_version == 2) return reshards;
  if (training.strategy == Strategy::hsdp) return "HYBRID_SHARD";
  return reshards ? "FULL_SHARD" : "SHARD_GRAD_OP";
}

Node accelerate_fsdp(const Training& training) {
  Node::Map fsdp{{"fsdp_version", *training.fsdp_version},
                 {"fsdp_reshard_after_forward", resharding_of(training)},
                 {"fsdp_auto_wrap_policy", "TRANSFORMER_BASED_WRAP"},
                 {"fsdp_offload_params", offloads(training)},
                 {"fsdp_cpu_ram_efficient_loading", true},
                 {"fsdp_state_dict_type", "SHARDED_STATE_DICT"}};
  if (training.fsdp_version == 1) {  // The launcher's default for the older key beats the newer.
    fsdp.insert(fsdp.end(), {{"fsdp_sharding_strategy", resharding_of(training)},
                             {"fsdp_sync_module_states", true}});
  }
  return fsdp;
}

}  // namespace

bool uses_fsdp(const Training& training) {
  return training.strategy == Strategy::fsdp || training.strategy == Strategy::fsdp_grad_op ||
         training.strategy == Strategy::hsdp;
}

bool uses_deepspeed(const Training& training) {
  const bool own_zero1 = training.framework == Framework::megatron ||
                         training.framework == Framework::nanotron ||
                         training.framework == Framework::fused;
  if (uses_fsdp(training)) return false;
  return offloads(training) ||
         (*training.strategy >= Strategy::zero0 && *training.strategy <= Strategy::zero3 &&
          !(own_zero1 && training.strategy == Strategy::zero1));
}

std::string mixed_precision_of(const Training& training) {
  switch (*training.precision) {
    case Precision::fp16:
    case Precision::fp16_amp:
      return "fp16";
    case Precision::bf16:
    case Precision::bf16_amp:
      return "bf16";
    case Precision::pure_bf16:  // Under FSDP, mixed precision would bring fp32 shards back.
      return uses_fsdp(training) ? "no" : "bf16";
    case Precision::fp8:
      return "fp8";
    default:
      return "no";
  }
}

std::string devices_text(const Plan& plan) {
  return fmt::format("{}", fmt::join(plan.devices, ","));
}

Node deepspeed_config(const Result& result) {
  const Training& training = result.scenario.training;
  const std::string precision = mixed_precision_of(training);
  Node::Map config{{"train_batch_size", result.global_batch},
                   {"train_micro_batch_size_per_gpu", *training.micro_batch},
                   {"gradient_accumulation_steps", *training.grad_accum},
                   {"bf16", Node::Map{{"enabled", precision == "bf16"}}},
                   {"fp16", Node::Map{{"enabled", precision == "fp16"}}},
                   {"zero_optimization", zero_node(training)}};
  if (training.framework == Framework::hf_trainer) config.emplace_back("gradient_clipping", "auto");
  if (training.reduce_dtype.stated())
    config.emplace_back("communication_data_type", name_of(*training.reduce_dtype));
  if (*training.optimizer > Optimizer::adamw_fused)
    config.emplace_back("zero_allow_untested_optimizer", true);
  return config;
}

Node fsdp_config(const Training& training) {
  // The Trainer reads these without Accelerate's prefix, and calls the offload by another name.
  Node::Map config;
  const Node fsdp = accelerate_fsdp(training);
  for (const auto& [key, value] : *fsdp.map())
    config.emplace_back(key == "fsdp_offload_params" ? "cpu_offload" : key.substr(5), value);
  return config;
}

Node accelerate_config(const Plan& plan, const std::string& folder) {
  const Scenario& scenario = plan.result().scenario;
  const Training& training = scenario.training;
  const bool one_process = training.strategy == Strategy::layer_split ||
                           training.strategy == Strategy::dp || plan.gpus() == 1;
  const char* type = one_process ? "NO" : "MULTI_GPU";
  if (uses_fsdp(training)) type = "FSDP";
  if (uses_deepspeed(training)) type = "DEEPSPEED";

  Node::Map config{{"compute_environment", "LOCAL_MACHINE"},
                   {"distributed_type", type},
                   {"num_machines", *scenario.cluster.nodes},
                   {"num_processes", one_process ? 1 : plan.gpus()},
                   {"machine_rank", 0},
                   {"gpu_ids", devices_text(plan)},
                   {"rdzv_backend", "static"},
                   {"use_cpu", false}};
  if (uses_deepspeed(training)) {  // Accelerate refuses a precision beside DeepSpeed's own file.
    Node::Map deepspeed{{"deepspeed_config_file", folder + '/' + deepspeed_file},
                        {"zero3_init_flag", stage_of(training) == 3}};
    if (*scenario.cluster.nodes > 1)
      deepspeed.emplace_back("deepspeed_multinode_launcher", "standard");
    config.emplace_back("deepspeed_config", std::move(deepspeed));
    return config;
  }
  config.emplace_back("mixed_precision", mixed_precision_of(training));
  if (uses_fsdp(training)) config.emplace_back("fsdp_config", accelerate_fsdp(training));
  if (training.strategy == Strategy::hsdp && training.fsdp_version == 2) {
    config.emplace_back(
        "parallelism_config",
        Node::Map{{"parallelism_config_dp_replicate_size", plan.gpus() / *training.shard_group},
                  {"parallelism_config_dp_shard_size", *training.shard_group}});
  }
  return config;
}

}  // namespace stepsim::formats
