#include <fmt/format.h>

#include <cmath>

#include "formats/jobs/front_ends/megatron/megatron.hpp"
#include "formats/layouts/megatron.hpp"

namespace stepsim::formats::jobs {
namespace {

double layers_of(const Job& job) {
  const Entry* const layers = job.settings.find({"num_layers", "encoder_num_layers"});
  return layers ? layers->number().value_or(0) : 0;
}

void read_megatron_degrees(Job& job) {
  const Sheet& settings = job.settings;
  job.copy_number("training.tensor_parallel",
                  settings.find({"tensor_model_parallel_size", "model_parallel_size"}));
  job.copy_number("training.pipeline_parallel", settings.find("pipeline_model_parallel_size"));
  job.copy_number("training.context_parallel", settings.find("context_parallel_size"));
  job.copy_number("training.expert_parallel", settings.find("expert_model_parallel_size"));
  job.copy_number("training.expert_tensor_parallel", settings.find("expert_tensor_parallel_size"));
  job.copy_switch("training.sequence_parallel", settings.find("sequence_parallel"));
  job.copy_switch("training.overlap_tensor_comm", settings.find("tp_comm_overlap"));
  const Entry* const method = settings.find("cp_comm_type");
  if (!method || method->word() == "p2p") return;
  if (method->word() == "a2a") return job.state("training.context_method", "ulysses", method);
  job.leave_out(method, "it is simulated as a ring");
}

void read_megatron_stages(Job& job) {
  constexpr std::string_view key = "training.virtual_stages";
  const Sheet& settings = job.settings;
  job.copy_number("training.first_stage_layers",
                  settings.find("decoder_first_pipeline_num_layers"));
  job.copy_number("training.last_stage_layers", settings.find("decoder_last_pipeline_num_layers"));
  job.copy_number(key, settings.find({"num_virtual_stages_per_pipeline_rank",
                                      "virtual_pipeline_model_parallel_size"}));
  if (const Entry* layout = job.known(key, settings.find("pipeline_model_parallel_layout")))
    return state_chunks(job, chunks_of_megatron_layout(layout->value), layout);

  // The embedding and the loss may each count as a layer.
  const Entry* const embedding = settings.first_on({"account_for_embedding_in_pipeline_split"});
  const Entry* const loss = settings.first_on({"account_for_loss_in_pipeline_split"});
  const double weight = layers_of(job) + (embedding ? 1 : 0) + (loss ? 1 : 0);
  const double stages = job.amount("training.pipeline_parallel").value_or(1);
  const Entry* const chunk = settings.find("num_layers_per_virtual_pipeline_stage");
  const bool has_own_ends = job.facts.contains("training.first_stage_layers") ||
                            job.facts.contains("training.last_stage_layers");
  if (!has_own_ends && std::fmod(weight, stages) != 0) {
    job.will_not_start(settings.find("pipeline_model_parallel_size"),
                       "Megatron will refuse stages that do not divide the layers, unless "
                       "--decoder-last-pipeline-num-layers evens out the others");
  }
  if (const auto each = job.number(key, chunk); each >= 1 && layers_of(job) > 0) {
    if (std::fmod(weight, stages * *each) != 0) {
      job.refuse(
          *chunk,
          fmt::format("{} does not divide the {:g} layers of a stage", *each, weight / stages),
          "give a number that does, or leave it out");
    }
    job.state(key, weight / stages / *each, chunk);
  }
  const int count = pipeline_parts(stages * job.amount(key).value_or(1));
  if ((!embedding && !loss) || count == 0 || pipeline_parts(weight) % count != 0) return;
  std::vector<int> chunks(count, pipeline_parts(weight) / count);
  if (embedding) --chunks.front();
  if (loss) --chunks.back();
  state_chunks(job, chunks, embedding ? embedding : loss);
}

void read_megatron_recomputation(Job& job) {
  constexpr std::string_view key = "training.checkpointing";
  const Sheet& settings = job.settings;
  const Entry* const selective = settings.first_on({"recompute_activations"});
  const Entry* const extent =
      job.known(key, settings.find({"recompute_granularity", "checkpoint_activations"}));
  const Entry* const count = settings.find("recompute_num_layers");
  const Entry* const some = settings.word({"recompute_method"}) == "block" ? count : nullptr;
  if (selective || (extent && extent->word() == "selective")) {
    job.state(key, "selective", selective ? selective : extent);
    if (const Entry* parts = settings.find("recompute_modules");
        parts && parts->word() != "core_attn")
      job.leave_out(parts, "only attention is simulated as recomputed");
  } else if (const auto each = job.number(key, some); extent && each >= 0) {
    const double recomputed = *each * job.amount("training.virtual_stages").value_or(1) *
                              job.amount("training.pipeline_parallel").value_or(1);
    job.state(key, recomputed < layers_of(job) ? Node(recomputed / layers_of(job)) : Node("full"),
              some);
  } else {
    job.state(key, extent && extent->is_on() ? "full" : "none", extent);
  }
}

}  // namespace

void read_megatron_layout(Job& job) {
  read_megatron_degrees(job);
  read_megatron_stages(job);
  read_megatron_recomputation(job);
}

}  // namespace stepsim::formats::jobs
