#pragma once

#include <string>
#include <vector>

#include "core/setting.hpp"
#include "core/units.hpp"

namespace stepsim {

enum class Framework {
  pytorch,
  hf_trainer,
  lightning,
  composer,
  torchtitan,
  torchtune,
  megatron,
  nanotron,
  fused
};
enum class Strategy {
  single,
  dp,
  ddp,
  zero0,
  zero1,
  zero2,
  zero3,
  fsdp,
  fsdp_grad_op,
  hsdp,
  layer_split
};
enum class Objective { supervised, dpo };
enum class OffloadTarget { none, cpu, nvme };
enum class Precision { fp32, tf32, fp16_amp, bf16_amp, fp16, bf16, pure_bf16, pure_fp16, fp8 };
enum class Attention { eager, sdpa, flash1, flash2, flash3, cudnn };
enum class Optimizer { adamw, adamw_fused, adamw_8bit, adafactor, sgd, lamb, lion };
enum class PeftMethod { none, lora, prefix };
enum class Quantization { none, nf4, int8, int4 };
enum class ReduceType { fp32, fp16, bf16 };
enum class PipelineSchedule { one_f_one_b, gpipe };
enum class ContextMethod { ring, ulysses };

/// `none` is {0, false}, `full` is {1, false} and `selective` is {1, true}.
struct Checkpointing {
  double share_of_layers = 0;
  bool selective = false;
  bool operator==(const Checkpointing&) const = default;
};

struct Offload {
  Setting<OffloadTarget> optimizer{OffloadTarget::none};
  Setting<OffloadTarget> params{OffloadTarget::none};
  Setting<OffloadTarget> activations{OffloadTarget::none};
  Setting<bool> pin_memory;
};

struct Peft {
  Setting<PeftMethod> method;
  Setting<int> rank;
  Setting<std::vector<std::string>> targets;  ///< Module names, or the one name "all-linear".
  Setting<int> length;
};

/// How often something interrupts training.
struct Interval {
  Setting<double> every_steps;
  Setting<double> per_epoch;
};

struct Evaluation {
  Setting<double> samples;
  Setting<int> batch;
  Interval interval;
};

/// The writing of checkpoints.
struct Saving {
  Interval interval;
  Setting<bool> with_optimizer;
  Setting<BytesPerSecond> speed;
};

struct Startup {
  Setting<bool> pretrained;
  Setting<BytesPerSecond> load_speed;
  Setting<Seconds> build_time;
  Setting<Seconds> compile_time;
};

/// How the job trains. core/keys.hpp says what each key means.
struct Training {
  Setting<Framework> framework{Framework::hf_trainer};
  Setting<Strategy> strategy;
  Setting<int> shard_group;
  Setting<int> fsdp_version;
  Setting<Objective> objective{Objective::supervised};
  Offload offload;
  Setting<int> cpu_threads;

  Setting<int> micro_batch{1};
  Setting<int> grad_accum{1};
  Setting<int> seq_len;
  Setting<int> target_len;
  Setting<int> image_size;
  Setting<int> images_per_sample;
  Setting<int> image_pixels;
  Setting<bool> train_vision;

  Setting<Precision> precision;
  Setting<Attention> attention;
  Setting<Checkpointing> checkpointing{Checkpointing{}};
  Setting<Optimizer> optimizer{Optimizer::adamw};
  Peft peft;
  Setting<Quantization> quantization{Quantization::none};
  Setting<bool> compile{false};
  Setting<bool> fused_loss;
  Setting<bool> fused_norm;
  Setting<bool> channels_last;

  Setting<int> tensor_parallel;
  Setting<int> pipeline_parallel;
  Setting<int> context_parallel;
  Setting<int> expert_parallel;
  Setting<int> virtual_stages;
  Setting<PipelineSchedule> pipeline_schedule;
  Setting<ContextMethod> context_method;
  Setting<bool> sequence_parallel;
  Setting<bool> overlap_tensor_comm;
  Setting<int> expert_tensor_parallel;
  Setting<double> expert_imbalance;
  Setting<int> first_stage_layers;
  Setting<int> last_stage_layers;

  Setting<bool> overlap_comm;
  Setting<Bytes> bucket_size;
  Setting<ReduceType> reduce_dtype;
  Setting<double> max_reuse_distance;
  Setting<double> max_live_parameters;
  Setting<double> prefetch_parameters;
  Setting<bool> sync_every_pass;
  Setting<bool> legacy_ddp;
  Setting<bool> sync_batch_norm;
  Setting<bool> broadcast_buffers;

  Setting<double> max_steps;
  Evaluation evaluation;
  Saving save;
  Startup startup;
};

}  // namespace stepsim
