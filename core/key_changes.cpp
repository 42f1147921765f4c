#include "core/key_changes.hpp"

#include "core/keys.hpp"

namespace stepsim {

std::vector<KeyChange> changes_between(Scenario from, Scenario to) {
  const std::vector<Key> before = keys_of(from);
  const std::vector<Key> after = keys_of(to);
  const auto is_stated = [](const Key& key) { return key.has_value() && !key.assumed(); };
  const auto value_of = [](const Key& key) { return key.has_value() ? key.value_text() : "null"; };

  std::vector<KeyChange> changes;
  for (std::size_t index = 0; index < after.size(); ++index) {
    if (!is_stated(before[index]) && !is_stated(after[index])) continue;
    if (std::string value = value_of(after[index]); value != value_of(before[index]))
      changes.push_back({std::string(after[index].name), std::move(value)});
  }
  return changes;
}

std::string text_of(std::span<const KeyChange> changes) {
  std::string text;
  for (const auto& [key, value] : changes)
    text.append(text.empty() ? "" : " ").append(key).append("=").append(value);
  return text;
}

}  // namespace stepsim
