#include "formats/checkup.hpp"

#include "core/keys.hpp"
#include "formats/findings.hpp"
#include "formats/settings.hpp"
#include "formats/values.hpp"

namespace stepsim::formats {

Node checkup_node(Checkup checkup) {
  Node::List not_checked;
  not_checked.reserve(checkup.not_checked.size());
  for (const auto& [what, reason] : checkup.not_checked) {
    not_checked.emplace_back(Node::Map{{"what", what}, {"reason", reason}});
  }
  Node::Map stated;
  for (const Key& key : keys_of(checkup.cluster)) {
    if (key.has_value() && !key.assumed()) stated.emplace_back(key.name, setting_node(key));
  }
  const Node scenario = nested(stated);
  const Node* const cluster = scenario.find("cluster");
  return Node::Map{
      {"format", answer_format},
      {"findings", findings_node(checkup.findings)},
      {"not_checked", std::move(not_checked)},
      {"passed", text_list(checkup.passed)},
      {"notes", text_list(checkup.notes)},
      {"machine", Node::Map(checkup.machine.begin(), checkup.machine.end())},
      {"cluster", cluster ? *cluster : Node::Map{}},
  };
}

}  // namespace stepsim::formats
