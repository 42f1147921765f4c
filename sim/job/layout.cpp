#include "sim/job/layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/degrees.hpp"
#include "core/error.hpp"
#include "core/names.hpp"
#include "sim/job/job.hpp"

namespace stepsim::sim {
namespace {

constexpr int most_chunks = 4096;

struct DegreeKey {
  const char* name;
  Setting<int> Training::*setting;
};
constexpr DegreeKey tensor_key{"training.tensor_parallel", &Training::tensor_parallel};
constexpr DegreeKey stages_key{"training.pipeline_parallel", &Training::pipeline_parallel};
constexpr DegreeKey context_key{"training.context_parallel", &Training::context_parallel};
constexpr DegreeKey expert_key{"training.expert_parallel", &Training::expert_parallel};
constexpr DegreeKey expert_tensor_key{"training.expert_tensor_parallel",
                                      &Training::expert_tensor_parallel};

void require_division(DegreeKey key, int degree, int whole, const std::string& what) {
  if (whole % degree == 0) return;
  throw UnfitDegree(
      {key.name, fmt::format("{} does not divide {}", degree, what),
       fmt::format("the nearest that does is {}", divisors_near(whole, degree).front())},
      key.setting);
}

void divide_gpus(Job& job) {
  const Training& training = job.training();
  Layout& layout = job.layout;
  int left = job.gpus();
  const auto take = [&](DegreeKey key) {
    const int degree = (training.*key.setting).value_or(1);
    require_division(
        key, degree, left,
        left == job.gpus()
            ? fmt::format("the job's {} GPUs", left)
            : fmt::format("the {} GPUs that the other degrees leave of {}", left, job.gpus()));
    left /= degree;
    return degree;
  };
  layout.tensor = take(tensor_key);
  layout.stages = take(stages_key);
  layout.context = take(context_key);
  layout.data = left;
  layout.chunks = layout.stages > 1 ? training.virtual_stages.value_or(1) : 1;
}

void spread_experts(Job& job) {
  Training& training = job.scenario.training;
  Layout& layout = job.layout;
  layout.expert = training.expert_parallel.value_or(1);
  layout.expert_tensor = layout.tensor;
  if (layout.expert == 1) return;

  const int gpus = layout.stage_gpus();
  require_division(expert_key, layout.expert, gpus,
                   fmt::format("the {} GPUs{}", gpus, layout.stages > 1 ? " of a stage" : ""));
  const int left = gpus / layout.expert;
  if (layout.tensor > 1)
    training.expert_tensor_parallel.assume(left % layout.tensor == 0 ? layout.tensor : 1);
  layout.expert_tensor = training.expert_tensor_parallel.value_or(1);
  require_division(expert_tensor_key, layout.expert_tensor, left,
                   fmt::format("the {} GPUs that hold each expert", left));
  training.expert_imbalance.assume(1);
}

void check_strategy(const Job& job) {
  const Training& training = job.training();
  const Layout& layout = job.layout;
  const Strategy strategy = *training.strategy;
  const auto refuse = [&](std::string_view with, const char* fix) {
    throw InputError("training.strategy",
                     fmt::format("{} cannot be combined with {}", name_of(strategy), with), fix);
  };
  if (strategy == Strategy::dp || strategy == Strategy::layer_split)
    refuse("model parallelism", "use ddp, zero1 or fsdp");
  if (layout.stages > 1 && (strategy == Strategy::zero2 || strategy == Strategy::zero3))
    refuse("a pipeline, which sums whole gradients over its passes", "use zero1 or fsdp");
  if (layout.expert > 1 && strategy == Strategy::zero3)
    refuse("expert parallelism", "use zero1 or fsdp");

  if ((layout.stages > 1 && training.offload.activations != OffloadTarget::none) ||
      ((layout.stages > 1 || layout.expert > 1) && offloads_state(training))) {
    throw InputError("training.offload",
                     "is not simulated together with a pipeline or expert parallelism",
                     "leave it out, or shard the model with fsdp or zero3 instead");
  }
}

void check_modality(const Layout& layout, const workload::ModelInputs& inputs) {
  if (layout.tensor > 1 && !inputs.has_attention) {
    throw InputError("training.tensor_parallel", "only transformers can be split so",
                     "use pipeline_parallel, or fsdp");
  }
  if (layout.context > 1 && inputs.modality != workload::Modality::text) {
    throw InputError("training.context_parallel", "is simulated only for models of one text",
                     "use tensor_parallel, or checkpointing");
  }
}

void assume_methods(Job& job, const workload::ModelInputs& inputs) {
  Training& training = job.scenario.training;
  const Layout& layout = job.layout;
  if (layout.tensor > 1) {
    if (inputs.modality == workload::Modality::text_to_text && training.sequence_parallel == true) {
      job.notes.emplace_back("sequence_parallel is not simulated for an encoder-decoder.");
      training.sequence_parallel = Setting<bool>{};
    }
    training.sequence_parallel.assume(job.habits.splits_sequence &&
                                      inputs.modality != workload::Modality::text_to_text);
  }
  if (layout.context > 1) training.context_method.assume(ContextMethod::ring);
  if (layout.stages > 1) {
    training.pipeline_schedule.assume(PipelineSchedule::one_f_one_b);
    training.virtual_stages.assume(1);
  }
  if (layout.tensor > 1 && *training.sequence_parallel) {
    // Whoever tunes Megatron to overlap the one does so for the other, which its experts cannot
    // use.
    training.overlap_tensor_comm.assume(training.framework == Framework::megatron &&
                                        training.overlap_comm.stated() && *training.overlap_comm &&
                                        layout.expert == 1);
  }
}

void check_schedule(const Job& job) {
  const Layout& layout = job.layout;
  const int passes = *job.training().grad_accum;
  if (layout.chunks == 1) return;
  if (job.training().pipeline_schedule == PipelineSchedule::gpipe) {
    throw InputError("training.virtual_stages", "interleaving needs the 1f1b schedule",
                     "leave out virtual_stages or pipeline_schedule");
  }
  if (passes % layout.stages != 0) {
    const long nearest = layout.stages * std::max(1L, std::lround(1.0 * passes / layout.stages));
    throw InputError(
        "training.grad_accum",
        fmt::format("an interleaved pipeline of {} stages takes its micro-batches in "
                    "rounds of as many, and has {}",
                    layout.stages, passes),
        fmt::format("the nearest that works is {}, for a global batch of {:.0f}", nearest,
                    1.0 * nearest * layout.data * *job.training().micro_batch));
  }
}

void check_stages(const Job& job) {
  const Training& training = job.training();
  const Layout& layout = job.layout;
  int blocks = 0;
  for (const workload::Layer& layer : job.workload.layers)
    blocks += layer.role == workload::LayerRole::block ? layer.repeat : 0;
  // The embedding and the head may each have a chunk to themselves.
  const int most = std::min(blocks + 2, most_chunks);
  if (layout.stages > most) {
    throw UnfitDegree(
        {stages_key.name,
         fmt::format("the model's {} layers do not fill {} stages", blocks, layout.stages),
         fmt::format("use at most {}", most)},
        stages_key.setting);
  }
  if (layout.chunks > most / layout.stages) {
    throw InputError("training.virtual_stages",
                     fmt::format("the model's {} layers do not fill {} chunks on each of {} stages",
                                 blocks, layout.chunks, layout.stages),
                     fmt::format("use at most {}", most / layout.stages));
  }
  const int stated =
      training.first_stage_layers.value_or(0) + training.last_stage_layers.value_or(0);
  const int others = layout.stages - training.first_stage_layers.has_value() -
                     training.last_stage_layers.has_value();
  if (blocks - stated < others - 2 || stated > blocks || (others == 0 && stated != blocks)) {
    throw InputError(training.first_stage_layers.has_value() ? "training.first_stage_layers"
                                                             : "training.last_stage_layers",
                     fmt::format("the first and last stage take {} of the model's {} layers, and "
                                 "there are {} other stages",
                                 stated, blocks, others),
                     "leave the other stages a layer each, and no layer without a stage");
  }
}

/// The checks of Megatron's start-up that the simulator has no need of.
void note_megatron_refusals(Job& job) {
  const Training& training = job.training();
  const Layout& layout = job.layout;
  const int length = training.seq_len.value_or(0);
  const auto refuses = [&](std::string_view what) {
    job.notes.push_back(fmt::format("Megatron will refuse {}.", what));
    job.refusals.push_back(job.notes.back());
  };
  if (job.workload.experts > 0 && layout.tensor > 1 && training.sequence_parallel != true)
    refuses("experts with tensor_parallel unless sequence_parallel is true");
  if (const int parts = 2 * layout.context; layout.context > 1 && length % parts != 0)
    refuses(fmt::format("a seq_len that is no multiple of {}, twice context_parallel", parts));
  if (training.sequence_parallel == true && length % (layout.tensor * layout.context) != 0)
    refuses("a seq_len that the GPUs of a sequence cannot split evenly");
}

}  // namespace

std::vector<int> divisors_near(int whole, int wanted) {
  std::vector<int> divisors;
  for (int size = 1; size <= whole; ++size) {
    if (whole % size == 0) divisors.push_back(size);
  }
  std::ranges::stable_sort(divisors, {},
                           [&](int size) { return std::abs(std::log(1.0 * size / wanted)); });
  return divisors;
}

void arrange(Job& job, const workload::ModelInputs& inputs) {
  divide_gpus(job);
  spread_experts(job);
  if (!job.layout.splits_model()) return;
  check_strategy(job);
  check_modality(job.layout, inputs);
  assume_methods(job, inputs);
  check_schedule(job);
}

void check_division(Job& job) {
  const Layout& layout = job.layout;
  const workload::Workload& model = job.workload;
  if (layout.tensor > 1) {
    require_division(tensor_key, layout.tensor, model.heads,
                     fmt::format("the model's {} heads", model.heads));
    if (model.key_value_heads % layout.tensor != 0) {
      job.notes.push_back(
          fmt::format("tensor_parallel does not divide the {} key and value heads. Some frameworks "
                      "refuse that, and others repeat those heads.",
                      model.key_value_heads));
    }
  }
  if (job.training().context_method == ContextMethod::ulysses && layout.context > 1) {
    const int heads = model.heads / layout.tensor;
    require_division(context_key, layout.context, heads,
                     fmt::format("the {} heads of each GPU, which ulysses splits", heads));
  }
  if (layout.expert > 1) {
    if (model.experts == 0)
      throw InputError("training.expert_parallel", "the model has no experts", "leave it out");
    require_division(expert_key, layout.expert, model.experts,
                     fmt::format("the model's {} experts", model.experts));
  }
  if (layout.stages > 1) check_stages(job);
  if (job.training().framework == Framework::megatron) note_megatron_refusals(job);
}

}  // namespace stepsim::sim
