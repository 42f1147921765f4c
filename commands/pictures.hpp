#pragma once

#include <string>
#include <utility>

#include "commands/context.hpp"
#include "core/comparison.hpp"
#include "core/diagnosis.hpp"
#include "core/observation.hpp"
#include "core/plan.hpp"
#include "formats/scenario_document.hpp"

namespace stepsim::commands {

/// Makes the page of `--html` from a command's answer: docs/pictures.md. It simulates the answer's
/// jobs again, and on other counts of GPUs. Until then it costs next to nothing.
class PageMaker {
 public:
  /// `document` has the prices, where the answer does not.
  explicit PageMaker(const Context& context, formats::ScenarioDocument document = {})
      : context_{.constants = context.constants}, document_(std::move(document)) {}

  [[nodiscard]] std::string operator()(const Estimate& estimate) const;
  [[nodiscard]] std::string operator()(const Diagnosis& diagnosis) const;
  [[nodiscard]] std::string operator()(const Comparisons& all) const;
  [[nodiscard]] std::string operator()(const Planning& planning) const;

 private:
  Context context_;  ///< Without the progress, which ends with the command.
  formats::ScenarioDocument document_;
};

}  // namespace stepsim::commands
