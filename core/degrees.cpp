#include "core/degrees.hpp"

#include <fmt/format.h>

#include <utility>
#include <vector>

#include "core/words.hpp"

namespace stepsim {

Degrees degrees_of(const Training& training) {
  return {training.tensor_parallel.value_or(1), training.pipeline_parallel.value_or(1),
          training.context_parallel.value_or(1), training.expert_parallel.value_or(1)};
}

bool is_degree(std::string_view key) {
  return key == "training.tensor_parallel" || key == "training.pipeline_parallel" ||
         key == "training.context_parallel" || key == "training.expert_parallel" ||
         key == "training.virtual_stages";
}

bool has_degrees(Framework framework) {
  return framework == Framework::megatron || framework == Framework::torchtitan;
}

bool offloads_state(const Training& training) {
  return training.offload.optimizer != OffloadTarget::none ||
         training.offload.params != OffloadTarget::none;
}

std::string degrees_text(const Degrees& degrees, int gpus) {
  const int data = static_cast<int>(gpus / degrees.gpus_per_rank());
  std::vector<std::string> parts;
  for (const auto& [name, degree] :
       {std::pair{"tensor", degrees.tensor}, std::pair{"context", degrees.context},
        std::pair{"pipeline", degrees.stages}, std::pair{"data", data}}) {
    if (degree > 1) parts.push_back(fmt::format("{} {}", name, degree));
  }
  const std::string text = joined(parts, " x ");
  return degrees.expert > 1 ? fmt::format("{}, expert {}", text, degrees.expert) : text;
}

}  // namespace stepsim
