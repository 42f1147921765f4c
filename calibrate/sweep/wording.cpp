#include "calibrate/sweep/wording.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace stepsim::calibrate {

std::string topic_of(Probe probe) {
  constexpr auto topics = spell(
      "matrix products", "GPU memory copies", "elementwise kernels", "Adam on the GPU",
      "kernel launches", "copies from the host", "copies to the host", "copies between GPUs",
      "collectives", "host memory copies", "Adam on the CPU", "disk transfers", "TCP transfers");
  static_assert(topics.size() == names<Probe>.size());
  return std::string(topics.at(static_cast<std::size_t>(probe)));
}

std::string work_text(const Reading& work) {
  std::string text = topic_of(work.probe);
  if (!work.variant.empty()) text += fmt::format(" ({})", work.variant);
  if (work.probe == Probe::collective) text = work.variant;
  if (!work.gpus.empty()) {
    text +=
        fmt::format(" on GPU{} {}", work.gpus.size() > 1 ? "s" : "", fmt::join(work.gpus, ", "));
  }
  if (work.nodes > 1) text += fmt::format(" across {} nodes", work.nodes);
  return text;
}

std::string node_text(const Profile& profile, int node) {
  return fmt::format("node {} ({})", node, profile.node_names.at(node));
}

std::string said_of(const Profile& profile, int node, const std::string& sentence) {
  if (profile.node_names.size() < 2) return sentence;
  return fmt::format("On {}: {}", node_text(profile, node), sentence);
}

}  // namespace stepsim::calibrate
