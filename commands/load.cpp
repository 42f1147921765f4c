#include "commands/load.hpp"

#include <filesystem>
#include <optional>
#include <tuple>

#include "core/keys.hpp"
#include "formats/files.hpp"
#include "formats/jobs/reading.hpp"
#include "formats/paths.hpp"
#include "formats/profile.hpp"
#include "formats/scenario_document.hpp"
#include "formats/settings.hpp"

namespace stepsim::commands {
namespace {

using formats::Node;

Node loaded_as(const char* kind, const Node& content) {
  return Node::Map{{"kind", kind}, {"content", content}};
}

/// A path in a file starts from that file's folder, which the loaded scenario no longer knows.
/// A log's path may follow the changes of its run.
std::string with_absolute_path(const std::string& text, const formats::Place& place) {
  for (std::size_t start = 0; start < text.size();) {
    std::error_code ignored;
    const std::filesystem::path path = formats::resolved_path(text.substr(start), place);
    if (std::filesystem::exists(path, ignored))
      return text.substr(0, start) + std::filesystem::absolute(path).lexically_normal().string();
    start = text.find(' ', start);
    if (start != std::string::npos) ++start;
  }
  return text;
}

Node with_absolute_paths(const std::string& key, const Node& value) {
  if (value.list()) {
    Node::List items = *value.list();
    for (Node& item : items) item = with_absolute_paths(key, item);
    return items;
  }
  if (value.map() && key != "model") {
    Node::Map members = *value.map();
    for (auto& [name, member] : members) member = with_absolute_paths(name, member);
    return members;
  }
  const bool may_be_path = key == "model" || key == "observed" || key.ends_with("log") ||
                           key == "cluster" || key == "plan.machines";
  return may_be_path && value.text() ? with_absolute_path(*value.text(), value.place) : value;
}

Node loaded_scenario(const Node& root) {
  const formats::ScenarioDocument document(root);
  Scenario checked;
  for (const Key& key : keys_of(checked)) {
    if (const Node* value = document.find(key.name)) formats::read_setting(key, *value);
  }
  Node::Map keys;
  for (const std::string section :
       {"model", "cluster", "training", "data", "collective", "observed", "plan", "prices"}) {
    if (const Node* value = document.find(section)) keys.emplace_back(section, *value);
    for (const auto& [name, value] : document.under(section))
      keys.emplace_back(formats::dotted(section, name), value);
  }
  for (auto& [key, value] : keys) value = with_absolute_paths(key, value);
  return loaded_as("scenario", keys);
}

/// Those of `import` and `list`, and a refusal in a list, have no format.
bool is_saved_answer(const Node& root) {
  for (const char* const topic : {"gpus", "machines", "models", "keys"}) {
    if (const Node* rows = root.find(topic); rows && rows->list()) return true;
  }
  return root.find("format") || root.find("origins") || root.find("error");
}

Node loaded_document(const Node& root) {
  if (formats::is_profile(root) && root.find("readings")) {
    std::ignore = formats::read_profile(root);
    return loaded_as("profile", root);
  }
  if (root.find("model_type")) return loaded_as("model", root);
  return is_saved_answer(root) ? loaded_as("answer", root) : loaded_scenario(root);
}

/// Nothing for a job's own file. An answer is told first, since it may be larger than a scenario
/// or have keys that look like a job's.
std::optional<Node> stored_document(const JobFile& file) {
  try {
    const Node root =
        formats::read_text(file.text, {file.path, std::filesystem::path(file.path).parent_path()});
    const Node* const format = root.find("format");
    if (root.list() || (format && format->number()) || root.find("origins")) return root;
  } catch (const InputError&) {
    return formats::scenario_in(file);  // A script, or a fault that it words better.
  }
  return formats::scenario_in(file);
}

}  // namespace

Node load(const std::string& path) {
  const JobFile file{path, formats::file_text(path), true};
  const std::optional<Node> root = stored_document(file);
  if (!root) return loaded_as("job", {});
  if (!root->list()) return loaded_document(*root);
  Node::List items = *root->list();
  for (Node& item : items) item = loaded_document(item);
  return loaded_as("list", items);
}

}  // namespace stepsim::commands
