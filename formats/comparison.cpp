#include "formats/comparison.hpp"

#include "formats/results.hpp"
#include "formats/values.hpp"

namespace stepsim::formats {
namespace {

Node option_node(const Option& option, const Changes& changes) {
  Node::Map changed;
  for (const auto& [key, value] : changes.list) {
    std::erase_if(changed, [&name = key](const auto& earlier) { return earlier.first == name; });
    changed.emplace_back(key, value);
  }
  return Node::Map{
      {"changes", std::move(changed)},
      {"speedup", option.speedup},
      {"speedup_range", range_node(option.speedup_range)},
      {"speedup_before", option.speedup_before},
      {"verdict", name_of(option.verdict)},
      {"depends_on", option.depends_on ? Node(option.depends_on->input) : Node()},
      {"measure", option.depends_on ? Node(option.depends_on->measure) : Node()},
      {"result", result_node(option.result)},
  };
}

}  // namespace

Node comparison_node(const Comparison& comparison, std::span<const Changes> changes) {
  Node::List options;
  for (const Option& option : comparison.options)
    options.push_back(option_node(option, changes[options.size()]));
  return Node::Map{{"format", answer_format},
                   {"baseline", estimate_node(comparison.baseline)},
                   {"options", std::move(options)}};
}

}  // namespace stepsim::formats
