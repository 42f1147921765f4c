#include <fmt/format.h>

#include <algorithm>

#include "core/names.hpp"
#include "sim/job/checks.hpp"

namespace stepsim::sim {

void note_unused_keys(Job& job, const workload::ModelInputs& inputs) {
  using workload::Modality;
  const Training& training = job.training();
  const auto unused = [&](bool stated, std::string_view key, std::string_view why) {
    if (stated) job.notes.push_back(fmt::format("{} has no effect {}.", key, why));
  };
  const std::string under = fmt::format("under {}", name_of(*training.strategy));
  if (!job.has_buckets()) unused(training.reduce_dtype.stated(), "reduce_dtype", under);
  if (!job.has_buckets() || job.runtime == Runtime::fsdp)
    unused(training.bucket_size.stated(), "bucket_size", under);
  if (!job.has_buckets() || training.strategy == Strategy::zero0)
    unused(training.overlap_comm == true, "overlap_comm", under);
  if (job.runtime != Runtime::fsdp) unused(training.fsdp_version.stated(), "fsdp_version", under);
  if (job.runtime != Runtime::replicated) unused(training.legacy_ddp == true, "legacy_ddp", under);
  if (job.runtime != Runtime::replicated && training.sync_batch_norm == true)
    job.notes.push_back(fmt::format("sync_batch_norm is not simulated {}.", under));
  if (job.runtime != Runtime::zero3) {
    unused(training.max_reuse_distance.stated(), "max_reuse_distance", under);
    unused(training.max_live_parameters.stated(), "max_live_parameters", under);
    unused(training.prefetch_parameters.stated(), "prefetch_parameters", under);
  }
  if (job.shards_gradients()) {
    unused(training.sync_every_pass == false, "sync_every_pass: false",
           "from ZeRO-2 on, which reduces in every pass");
  }
  if (job.layout.stages == 1) {
    constexpr std::string_view why = "without a pipeline";
    unused(training.virtual_stages.value_or(1) > 1, "virtual_stages", why);
    unused(training.first_stage_layers.stated(), "first_stage_layers", why);
    unused(training.last_stage_layers.stated(), "last_stage_layers", why);
  } else {
    unused(training.sync_every_pass == true, "sync_every_pass", "in a pipeline");
  }
  if (job.layout.tensor == 1 || training.sequence_parallel != true)
    unused(training.overlap_tensor_comm == true, "overlap_tensor_comm",
           "without sequence parallelism");
  if (job.layout.expert == 1)
    unused(training.expert_imbalance.stated(), "expert_imbalance", "without expert_parallel");

  unused(training.startup.compile_time.stated() && !*training.compile, "startup.compile_time",
         "without compile");

  constexpr std::string_view model = "on this model";
  if (inputs.modality == Modality::image) unused(training.seq_len.stated(), "seq_len", model);
  if (inputs.modality != Modality::image) unused(training.image_size.stated(), "image_size", model);
  if (inputs.modality != Modality::text_to_text)
    unused(training.target_len.stated(), "target_len", model);
  if (inputs.modality != Modality::text_and_image) {
    unused(training.images_per_sample.stated(), "images_per_sample", model);
    unused(training.image_pixels.stated(), "image_pixels", model);
    unused(training.train_vision == true, "train_vision", model);
  }
  if (training.peft.method != PeftMethod::lora)
    unused(training.peft.rank.stated(), "peft.rank", "without LoRA");
  if (training.peft.method != PeftMethod::prefix)
    unused(training.peft.length.stated(), "peft.length", "without a prefix");
  const Cluster& cluster = job.scenario.cluster;
  unused(cluster.power_limit.value_or({}) > std::ranges::max(*cluster.gpu, {}, &Gpu::power).power,
         "power_limit", "above the GPU's rated power");
}

}  // namespace stepsim::sim
