#include "commands/captured.hpp"

#include <map>

#include "core/captured_model.hpp"
#include "formats/captured/reader.hpp"
#include "workload/captured/captured.hpp"

namespace stepsim::commands {

formats::Node summarize_captured(const formats::Node& file) {
  using formats::Node;
  const ModelConfig config = formats::read_captured(file);
  const CapturedModel& model = *config.captured;
  std::vector<std::string> notes;
  const workload::Recipe recipe{.batch = static_cast<int>(model.batches.back())};
  const ModelSize size = workload::build_captured(model, recipe, notes).size;

  std::map<std::string, int> blocks;
  for (const captured::Layer& layer : model.layers) {
    if (layer.is_block) blocks[layer.name] += layer.repeat;
  }
  const std::vector<std::string> unknown = workload::unknown_operators(model);
  return Node::Map{{"name", config.name},
                   {"parameters", size.parameters},
                   {"trainable_parameters", size.trainable_parameters},
                   {"forward_flops_per_sample", size.forward_per_sample.value()},
                   {"blocks", Node::Map(blocks.begin(), blocks.end())},
                   {"unknown_operators", Node::List(unknown.begin(), unknown.end())},
                   {"notes", Node::List(model.notes.begin(), model.notes.end())}};
}

}  // namespace stepsim::commands
