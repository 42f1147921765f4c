#include "formats/key_names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "core/keys.hpp"
#include "core/spelling.hpp"
#include "core/words.hpp"

namespace stepsim::formats {
namespace {

/// What the Trainer, DeepSpeed and torchrun call our keys.
constexpr auto habits = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"gpus", "cluster.gpus_per_node"},
    {"num_gpus", "cluster.gpus_per_node"},
    {"nproc_per_node", "cluster.gpus_per_node"},
    {"bandwidth", "cluster.network.speed"},
    {"batch", "training.micro_batch"},
    {"batch_size", "training.micro_batch"},
    {"per_device_train_batch_size", "training.micro_batch"},
    {"train_micro_batch_size_per_gpu", "training.micro_batch"},
    {"gradient_accumulation_steps", "training.grad_accum"},
    {"gradient_checkpointing", "training.checkpointing"},
    {"max_length", "training.seq_len"},
    {"max_seq_length", "training.seq_len"},
    {"sequence_length", "training.seq_len"},
    {"dtype", "training.precision"},
    {"lora", "training.peft.method"},
    {"r", "training.peft.rank"},
    {"target_modules", "training.peft.targets"},
    {"num_train_epochs", "data.epochs"},
    {"num_workers", "data.workers"},
});

const std::vector<std::string_view>& all_keys() {
  static const std::vector<std::string_view> all = [] {
    std::vector<std::string_view> found{"model", "observed"};
    Scenario scenario;
    for (const Key& key : keys_of(scenario)) found.push_back(key.name);
    CollectiveScenario collective;
    for (const Key& key : keys_of(collective)) {
      if (!key.name.starts_with("cluster.")) found.push_back(key.name);
    }
    return found;
  }();
  return all;
}

std::string_view last_part(std::string_view name) { return name.substr(name.rfind('.') + 1); }

std::vector<std::string_view> children(std::string_view section) {
  const std::string prefix = section.empty() ? "" : std::string(section) + '.';
  std::vector<std::string_view> found;
  for (std::string_view key : all_keys()) {
    if (!key.starts_with(prefix)) continue;
    key.remove_prefix(prefix.size());
    key = key.substr(0, key.find('.'));
    if (std::ranges::count(found, key) == 0) found.push_back(key);
  }
  return found;
}

}  // namespace

bool is_key(std::string_view name) { return std::ranges::count(all_keys(), name) > 0; }

bool is_section(std::string_view name) {
  return name.empty() || std::ranges::any_of(all_keys(), [&](std::string_view key) {
           return key.starts_with(name) && key.substr(name.size()).starts_with('.');
         });
}

std::string keys_under(std::string_view section) {
  const std::vector<std::string_view> known = children(section);
  return known.size() > 10 ? "`stepsim list keys` shows them all"
                           : "the keys here are " + joined(known, ", ");
}

std::string advice_on_unknown_key(std::string_view name) {
  const auto meant = [](std::string_view key) { return fmt::format("did you mean \"{}\"?", key); };
  const std::string_view part = last_part(name);
  const std::string_view prefix = name.substr(0, name.size() - part.size());
  const std::string_view section = prefix.substr(0, prefix.empty() ? 0 : prefix.size() - 1);

  if (name.find_first_of(":=") != std::string_view::npos)
    return "write \"key: value\", with a space after the colon";
  if (name.find("\u00a0") != std::string_view::npos)
    return "it holds a no-break space; use plain ones";
  for (const auto& [habit, key] : habits) {
    if (part == habit) return meant(key);
  }
  // The right name in the wrong section.
  for (const std::string_view key : all_keys()) {
    const std::string_view parent = key.substr(0, key.rfind('.'));
    if (last_part(parent) == part) return meant(parent);
    if (last_part(key) == part) return meant(key);
  }
  if (const std::string near = nearest_spelling(part, children(section)); !near.empty()) {
    return meant(std::string(prefix) + near);
  }
  if (is_section(section)) return keys_under(section);
  const std::string near = nearest_spelling(name, all_keys());
  return near.empty() ? "`stepsim list keys` shows them all" : meant(near);
}

}  // namespace stepsim::formats
