#include "report/import.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/words.hpp"

namespace stepsim::report {
namespace {

void add_comment(std::string& text, std::string_view sentence, std::string_view bullet = "") {
  std::string line = fmt::format("#{}", bullet);
  const std::size_t indent = line.size();
  for (const std::string& word : split(sentence, " \r\n")) {
    if (line.size() > indent && line.size() + 1 + word.size() > Page::width) {
      text.append(line).append("\n");
      line = "#" + std::string(indent - 1, ' ');
    }
    line.append(" ").append(word);
  }
  text.append(line).append("\n");
}

void add_list(std::string& text, std::string_view title, const std::vector<std::string>& items) {
  if (items.empty()) return;
  text += '\n';
  add_comment(text, title);
  for (const std::string& item : items) add_comment(text, item, " -");
}

std::string summary(const Imported& imported) {
  const auto value = [&](std::string_view key) {
    const auto found =
        std::ranges::find(imported.keys, key, &std::pair<std::string, Written>::first);
    return found == imported.keys.end() ? std::string() : found->second.value;
  };
  const std::string model = value("model");
  std::string sentence = model.empty() || model.starts_with('{') ? "This job trains a model"
                                                                 : "This job trains " + model;
  if (const std::string gpus = value("cluster.gpus_per_node"); !gpus.empty()) {
    const std::string nodes = value("cluster.nodes");
    sentence +=
        fmt::format(" on {}{} GPU{}", nodes.empty() || nodes == "1" ? "" : nodes + " nodes of ",
                    gpus, gpus == "1" ? "" : "s");
  }
  if (const std::string strategy = value("training.strategy");
      !strategy.empty() && strategy != "single")
    sentence += " with " + strategy;

  std::vector<std::string> flags;
  for (const MissingKey& each : imported.files.missing) {
    const bool is_needed = each.required || each.key == "model" || each.key == "cluster.gpu";
    if (is_needed && std::ranges::count(flags, each.flag) == 0) flags.push_back(each.flag);
  }
  return sentence +
         (flags.empty() ? "." : fmt::format("; to simulate it, add {}.", joined(flags, " ")));
}

void add_keys(std::string& text, const Imported& imported) {
  constexpr std::size_t comment_column = 36;
  std::vector<std::string> open;
  for (const auto& [key, written] : imported.keys) {
    std::vector<std::string> parts = key.starts_with("model.") ? std::vector{key} : split(key, ".");
    const std::string name = parts.back();
    parts.pop_back();
    const std::size_t shared = std::ranges::mismatch(open, parts).in1 - open.begin();
    for (std::size_t level = shared; level < parts.size(); ++level)
      text += fmt::format("{:{}}{}:\n", "", 2 * level, parts[level]);
    open = parts;
    const std::string line = fmt::format("{:{}}{}: {}", "", 2 * parts.size(), name, written.value);
    const std::string place = written.place.substr(written.place.rfind('/') + 1);
    text += fmt::format("{:{}}  # {}\n", line, comment_column, joined(split(place, "\r\n"), " "));
  }
}

}  // namespace

std::string import_text(const Imported& imported, Colour) {
  const JobFiles& files = imported.files;
  std::string text;
  add_comment(text, summary(imported));
  std::vector<std::string> items;
  for (const Unmodelled& each : files.unmodelled)
    items.push_back(fmt::format("{}{}: {}", each.setting,
                                each.place.empty() ? "" : fmt::format(" ({})", each.place),
                                each.effect));
  add_list(text, "Not simulated:", items);
  text += '\n';
  add_keys(text, imported);

  items.clear();
  for (const MissingKey& each : files.missing)
    items.push_back(fmt::format("{} ({}): {}", each.key, each.flag, each.why));
  add_list(text, "Missing:", items);
  add_list(text, "Notes:", files.notes);
  if (!files.unread.empty()) {
    text += '\n';
    add_comment(text, "Not read, and taken to cost nothing: " + joined(files.unread, ", "));
  }
  return text;
}

}  // namespace stepsim::report
