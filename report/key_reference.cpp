#include "report/key_reference.hpp"

#include <fmt/format.h>

#include "core/keys.hpp"

namespace stepsim::report {
namespace {

KeyEntry entry(const Key& key) {
  return {std::string(key.name), key.type_text(),
          key.has_value() ? fmt::format("`{}`", key.value_text()) : std::string(key.default_rule),
          std::string(key.help)};
}

}  // namespace

std::vector<KeyEntry> key_entries() {
  std::vector<KeyEntry> entries{{"model", "name, path or config", "required",
                                 "A name from `stepsim list models`, the path to a config.json or "
                                 "its folder, or the config inline."}};
  Scenario scenario;
  for (const Key& key : keys_of(scenario)) entries.push_back(entry(key));
  CollectiveScenario collective;
  for (const Key& key : keys_of(collective)) {
    if (!key.name.starts_with("cluster.")) entries.push_back(entry(key));
  }
  return entries;
}

std::string keys_text(Colour colour) {
  Page page(colour);
  for (const KeyEntry& key : key_entries()) {
    page.heading(key.name);
    page.paragraph(key.help, 2);
    page.table({{"Values:", key.values}, {"Default:", key.fallback}});
  }
  return page.text();
}

std::string keys_markdown() {
  std::string text;
  std::string section;
  for (const KeyEntry& key : key_entries()) {
    const std::size_t dot = key.name.find('.');
    if (dot == std::string::npos) continue;
    if (section != key.name.substr(0, dot)) {
      section = key.name.substr(0, dot);
      text += fmt::format(
          "{}### {}\n\n| key | values | default | meaning |\n| --- | --- | --- | --- |\n",
          text.empty() ? "" : "\n", section);
    }
    text += fmt::format("| `{}` | {} | {} | {} |\n", key.name.substr(dot + 1), key.values,
                        key.fallback, key.help);
  }
  return text;
}

}  // namespace stepsim::report
