#include "formats/jobs/imported.hpp"

#include <algorithm>

#include "formats/jobs/job.hpp"
#include "formats/json.hpp"
#include "formats/results.hpp"
#include "formats/settings.hpp"

namespace stepsim::formats {
namespace {

Node origin_node(const Place& place) {
  if (place.line == 0) return Node::Map{{"file", {}}, {"line", {}}, {"from", place.text()}};
  return Node::Map{{"file", place.source->name}, {"line", place.line}};
}

}  // namespace

Node::Map stated_keys(const ScenarioDocument& document) {
  Node::Map keys;
  if (const Node* model = document.find("model")) keys.emplace_back("model", *model);
  for (const auto& [name, value] : document.under("model"))
    keys.emplace_back("model." + name, value);
  Scenario scenario;
  for (const Key& key : keys_of(scenario)) {
    const Node* const value = document.find(key.name);
    if (!value) continue;
    read_setting(key, *value);
    // Those of one section must be adjacent.
    const std::string_view section = key.name.substr(0, key.name.rfind('.') + 1);
    const auto last = std::find_if(keys.rbegin(), keys.rend(), [&](const auto& each) {
      return each.first.starts_with(section);
    });
    keys.emplace(last == keys.rend() ? keys.end() : last.base(), key.name, *value);
  }
  return keys;
}

std::vector<std::pair<std::string, Written>> written_keys(const Node::Map& keys) {
  std::vector<std::pair<std::string, Written>> written;
  written.reserve(keys.size());
  for (const auto& [key, value] : keys) {
    const bool is_plain =
        !value.map() &&
        (!value.text() || value.text()->find_first_of(":#{}[]&*!|>'\"%@`,\n") == std::string::npos);
    written.push_back({key,
                       {is_plain ? jobs::value_text(value) : json_text(value, Layout::one_line),
                        value.place.text()}});
  }
  return written;
}

Node imported_node(const Node::Map& keys, const Imported& imported) {
  const JobFiles& files = imported.files;
  Node::Map origins;
  for (const auto& [key, value] : keys) origins.emplace_back(key, origin_node(value.place));
  Node::List missing;
  Node::Map supply;
  for (const MissingKey& each : files.missing) {
    missing.emplace_back(each.key);
    supply.emplace_back(
        each.key,
        Node::Map{{"flag", each.flag},
                  {"why", each.why},
                  {"place", each.place.empty() ? Node{} : Node(each.place)},
                  {"required", each.required || each.key == "model" || each.key == "cluster.gpu"}});
  }
  Node::Map environment;
  for (const auto& [name, variable] : files.environment) {
    // Others may be secrets, such as HF_TOKEN.
    if (name.starts_with("NCCL_") || name.starts_with("CUDA_") || name.starts_with("OMP_") ||
        name.starts_with("PYTORCH_"))
      environment.emplace_back(name, variable.value);
  }
  const bool has_name =
      !keys.empty() && keys.front().first == "model" && keys.front().second.text();
  return Node::Map{{"scenario", nested(keys)},
                   {"model_name", has_name ? keys.front().second : Node{}},
                   {"origins", std::move(origins)},
                   {"missing", std::move(missing)},
                   {"supply", std::move(supply)},
                   {"unmodelled", unmodelled_node(files.unmodelled)},
                   {"unread", Node::List(files.unread.begin(), files.unread.end())},
                   {"launcher", files.launcher.empty() ? Node{} : Node(files.launcher)},
                   {"front_end", files.front_end},
                   {"environment", std::move(environment)},
                   {"notes", Node::List(files.notes.begin(), files.notes.end())}};
}

}  // namespace stepsim::formats
