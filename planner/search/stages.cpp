#include "planner/search/stages.hpp"

#include <algorithm>

#include "sim/job/job.hpp"

namespace stepsim::planner {
namespace {

constexpr int most_stages = 64;
constexpr int stages_always_tried = 8;
constexpr int most_missing_layers = 3;

std::optional<int> if_stated(const Setting<int>& setting) {
  return setting.stated() ? std::optional(*setting) : std::nullopt;
}

bool fills_stated_ends(const ModelShape& shape, const sim::Pipeline& pipeline) {
  const int left =
      shape.layers - pipeline.first_layers.value_or(0) - pipeline.last_layers.value_or(0);
  const int others =
      pipeline.stages - pipeline.first_layers.has_value() - pipeline.last_layers.has_value();
  return others == 0 ? left == 0 : left > 0 && left % (others * pipeline.chunks) == 0;
}

/// Adds `plain` with `each` layers on a stage, but for the last `missing`, and its interleavings.
void add_interleavings(const ModelShape& shape, const Training& training, sim::Pipeline plain,
                       int each, std::vector<sim::Pipeline>& pipelines) {
  const int missing = each * plain.stages - shape.layers;
  if (missing > 0 || !shape.layers_alike) {
    plain.first_layers = each - missing / 2;
    plain.last_layers = each - (missing + 1) / 2;
  }
  for (int chunks = 1; chunks <= each; ++chunks) {
    const bool even =
        each % chunks == 0 && missing <= 2 && plain.schedule != PipelineSchedule::gpipe;
    if ((chunks == 1 || even) && chunks == training.virtual_stages.value_or(chunks))
      pipelines.emplace_back(plain).chunks = chunks;
  }
}

std::vector<sim::Pipeline> with_stages(const ModelShape& shape, const Training& training,
                                       int stages) {
  const sim::Pipeline plain = stated_pipeline(training, stages);
  if (plain.first_layers || plain.last_layers)
    return fills_stated_ends(shape, plain) ? std::vector{plain} : std::vector<sim::Pipeline>{};

  std::vector<sim::Pipeline> pipelines;
  const int each = (shape.layers + stages - 1) / stages;
  const int missing = each * stages - shape.layers;
  const bool is_wanted = stages <= stages_always_tried || missing <= most_missing_layers ||
                         training.pipeline_parallel.stated();
  if (is_wanted && (missing + 1) / 2 < each)
    add_interleavings(shape, training, plain, each, pipelines);
  const int lightened = shape.layers - (each + 1) * (stages - 1);
  if (!pipelines.empty() && lightened >= 1 && plain.chunks == 1) {
    sim::Pipeline& uneven = pipelines.emplace_back(plain);
    uneven.first_layers = each + 1;
    uneven.last_layers = lightened;
  }
  if (!pipelines.empty() && plain.chunks == 1 && training.framework == Framework::torchtitan &&
      !training.pipeline_schedule.stated()) {
    pipelines.emplace_back(sim::Pipeline{pipelines.front()}).schedule = PipelineSchedule::gpipe;
  }
  return pipelines;
}

}  // namespace

ModelShape shape_of(const Scenario& scenario) {
  Scenario whole{.model = scenario.model};
  whole.cluster.gpu = std::vector{scenario.cluster.gpu_at(0)};
  whole.cluster.gpus_per_node = 1;
  whole.training.seq_len = scenario.training.seq_len;
  const sim::Job job = sim::prepare(whole, sim::Batch::usual);
  const workload::Workload& model = job.workload;
  ModelShape shape{.heads = model.heads,
                   .key_value_heads = model.key_value_heads,
                   .experts = model.experts,
                   .seq_len = job.training().seq_len.value_or(0),
                   .tied_head = model.tied_parameters > 0,
                   .parameters = model.size.parameters};
  std::optional<double> usual;
  for (const workload::Layer& layer : model.layers) {
    if (layer.role != workload::LayerRole::block) continue;
    double parameters = 0;
    for (const workload::Segment& segment : layer.segments) parameters += segment.parameters;
    shape.layers += layer.repeat;
    shape.layers_alike = shape.layers_alike && parameters == usual.value_or(parameters);
    usual = parameters;
  }
  return shape;
}

sim::Pipeline stated_pipeline(const Training& training, int stages) {
  if (stages == 1) return {};
  return {stages, training.virtual_stages.value_or(1),
          training.pipeline_schedule.value_or(PipelineSchedule::one_f_one_b),
          if_stated(training.first_stage_layers), if_stated(training.last_stage_layers)};
}

std::vector<sim::Pipeline> pipelines_of(const ModelShape& shape, const Training& training) {
  if (training.pipeline_parallel.stated()) {
    const int stages = *training.pipeline_parallel;
    std::vector<sim::Pipeline> pipelines;
    if (stages > 1) pipelines = with_stages(shape, training, stages);
    return pipelines.empty() ? std::vector{stated_pipeline(training, stages)} : pipelines;
  }
  std::vector<sim::Pipeline> pipelines(1);
  if (training.framework == Framework::torchtitan && shape.tied_head) return pipelines;
  for (int stages = 2; stages <= std::min(most_stages, shape.layers); ++stages) {
    const std::vector<sim::Pipeline> more = with_stages(shape, training, stages);
    pipelines.insert(pipelines.end(), more.begin(), more.end());
  }
  return pipelines;
}

}  // namespace stepsim::planner
