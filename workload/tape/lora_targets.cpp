#include "workload/tape/lora_targets.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/spelling.hpp"

namespace stepsim::workload {
namespace {

constexpr std::string_view all_linear = "all-linear";

bool ends_with_name(std::string_view path, std::string_view name) {
  return path.ends_with(name) &&
         (path.size() == name.size() || path[path.size() - name.size() - 1] == '.');
}

bool has_word(std::string_view words, std::string_view word) {
  while (!words.empty()) {
    const std::string_view first = words.substr(0, words.find(' '));
    if (first == word) return true;
    words.remove_prefix(std::min(words.size(), first.size() + 1));
  }
  return false;
}

}  // namespace

LoraTargets::LoraTargets(const Recipe& recipe) {
  if (recipe.peft != PeftMethod::lora) return;
  for (const std::string& name : recipe.lora_targets) targets_.push_back({name});
  if (targets_.empty()) targets_.push_back({all_linear});
}

bool LoraTargets::picks(std::string_view module, std::string_view stands_for, bool in_all_linear) {
  if (targets_.empty()) return false;
  const std::string_view own_name = module.substr(module.rfind('.') + 1);
  if (std::ranges::find(modules_, own_name) == modules_.end()) modules_.push_back(own_name);

  bool picked = false;
  for (Target& target : targets_) {
    if (target.name == all_linear ? in_all_linear : ends_with_name(module, target.name)) {
      picked = target.found = true;
    } else if (has_word(stands_for, target.name)) {
      picked = true;
      target.replaced_by = own_name;
    }
  }
  return picked;
}

void LoraTargets::check(std::vector<std::string>& notes) const {
  for (const Target& target : targets_) {
    if (!target.replaced_by.empty()) {
      notes.push_back(
          fmt::format("This model has {0} where others have {1}, so the LoRA target {1} "
                      "is taken as one adapter on all of {0}.",
                      target.replaced_by, target.name));
    } else if (!target.found) {
      const std::string nearest = nearest_spelling(target.name, modules_);
      throw InputError(
          "training.peft.targets", fmt::format("this model has no module \"{}\"", target.name),
          fmt::format("{}its modules are: {}",
                      nearest.empty() ? "" : fmt::format("did you mean \"{}\"? ", nearest),
                      fmt::join(modules_, ", ")));
    }
  }
}

}  // namespace stepsim::workload
