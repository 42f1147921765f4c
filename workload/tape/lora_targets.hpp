#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "workload/recipe.hpp"

namespace stepsim::workload {

/// Picks the modules that get an adapter as peft does: by the end of their dotted name.
class LoraTargets {
 public:
  explicit LoraTargets(const Recipe& recipe);

  /// `stands_for` lists, with spaces between, the modules of other models that this one replaces.
  [[nodiscard]] bool picks(std::string_view module, std::string_view stands_for,
                           bool in_all_linear);

  /// Once the model is traced: throws InputError for a target that picked nothing.
  void check(std::vector<std::string>& notes) const;

 private:
  struct Target {
    std::string_view name;
    bool found = false;
    std::string_view replaced_by;
  };

  std::vector<Target> targets_;
  std::vector<std::string_view> modules_;
};

}  // namespace stepsim::workload
