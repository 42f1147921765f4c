#include "formats/pictures/pictures.hpp"

#include <optional>
#include <utility>

#include "core/names.hpp"
#include "core/quantity_text.hpp"

namespace stepsim::formats {
namespace {

/// Makes the node of each value of core/pictures.hpp.
struct PictureNodes {
  template <class T>
  static Node of(const std::vector<T>& values) {
    Node::List items;
    items.reserve(values.size());
    for (const T& value : values) items.push_back(of(value));
    return items;
  }
  template <class T>
  static Node of(const std::optional<T>& value) {
    return value ? of(*value) : Node();
  }
  template <class T>
  static Node of(Range<T> range) {
    return Node::List{of(range.low), of(range.high)};
  }
  static Node of(double number) { return number; }
  static Node of(Seconds time) { return time.value(); }
  static Node of(Bytes size) { return size.value(); }

  static Node of(const LoadedNode::Part& part) {
    return Node::Map{{"kind", part.kind}, {"name", part.name}, {"detail", part.detail}};
  }
  static Node of(const LoadedNode::Load& load) {
    return Node::Map{{"name", load.name}, {"busy", load.busy}};
  }
  static Node of(const LoadedNode::Wire& wire) {
    return Node::Map{
        {"kind", wire.kind},
        {"upper", wire.upper},
        {"lower", wire.lower},
        {"rate", wire.nominal.value()},
        {"speed", wire.kind == "nic" ? bits_text(wire.nominal) : text_of(wire.nominal)},
        {"loads", of(wire.loads)}};
  }

  static Node of(const Result& result) {
    const MemoryUse& memory = result.memory;
    const Cluster& cluster = result.scenario.cluster;
    return Node::Map{{"gpus", cluster.gpus()},
                     {"nodes", *cluster.nodes},
                     {"grad_accum", *result.scenario.training.grad_accum},
                     {"global_batch", result.global_batch},
                     {"step_time", of(result.step_time)},
                     {"step_time_range", of(result.step_time_range)},
                     {"samples_per_second", result.samples_per_second},
                     {"tokens_per_second", of(result.tokens_per_second)},
                     {"mfu", result.mfu},
                     {"bottleneck", name_of(result.bottleneck)},
                     {"bottleneck_share", result.breakdown[result.bottleneck] / result.step_time},
                     {"fits_gpu", result.fits_gpu},
                     {"fits", result.fits()},
                     {"borderline", memory.borderline()},
                     {"allocated", of(memory.allocated)},
                     {"needed", of(memory.needed)},
                     {"capacity", of(memory.capacity)}};
  }
  static Node of(const ShownJob& job) {
    return Node::Map{{"label", job.label},
                     {"hardware", job.hardware},
                     {"result", of(job.result)},
                     {"simulated_step_time", of(job.step.step_time)},
                     {"timeline", timeline_node(job.step)},
                     {"memory", memory_levels_node(job.step.memory)},
                     {"of_longest_batch", job.step.of_longest_batch},
                     {"parts", of(job.step.node.parts)},
                     {"wires", of(job.step.node.wires)}};
  }
  static Node of(const ScaledJob& job) {
    return Node::Map{{"hardware", job.hardware}, {"own", job.is_own}, {"result", of(job.result)}};
  }
  static Node of(const ScalingCurve& curve) {
    return Node::Map{{"label", curve.label}, {"points", of(curve.points)}};
  }
  static Node of(const Gain& gain) {
    return Node::Map{{"label", gain.label},
                     {"speedup", gain.speedup},
                     {"range", of(gain.range)},
                     {"fits", gain.fits}};
  }
  static Node of(const GainCurve& curve) {
    return Node::Map{{"label", curve.label}, {"points", of(curve.points)}};
  }
  static Node of(const Tradeoff& point) {
    return Node::Map{{"label", point.label},         {"detail", point.detail},
                     {"time", of(point.time)},       {"time_range", of(point.time_range)},
                     {"gpu_hours", point.gpu_hours}, {"money", of(point.money)},
                     {"own", point.is_own},          {"on_frontier", point.on_frontier}};
  }
  static Node of(const Tradeoffs& tradeoffs) {
    return Node::Map{{"work", tradeoffs.work},
                     {"in_money", tradeoffs.in_money},
                     {"points", of(tradeoffs.points)},
                     {"deadline", of(tradeoffs.deadline)},
                     {"budget", of(tradeoffs.budget)}};
  }
};

}  // namespace

Node pictures_node(const Pictures& pictures) {
  return Node::Map{{"command", pictures.command},
                   {"method", pictures.method},
                   {"jobs", PictureNodes::of(pictures.jobs)},
                   {"scaling", PictureNodes::of(pictures.scaling)},
                   {"gains", PictureNodes::of(pictures.gains)},
                   {"swept_key", pictures.swept_key},
                   {"swept_values", PictureNodes::of(pictures.swept_values)},
                   {"sweep", PictureNodes::of(pictures.sweep)},
                   {"tradeoffs", PictureNodes::of(pictures.tradeoffs)}};
}

}  // namespace stepsim::formats
