#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/knowledge.hpp"
#include "core/result.hpp"

namespace stepsim::estimate {

/// An index into Doubts::inputs, and the name of its owner: each kind of GPU has its own matrix
/// rate, but all scenarios of a job have one host.
using Unsure = std::pair<std::size_t, std::string>;

/// How far each input is from what stepsim believes, in its standard deviations. Positive is slower
/// or fuller, and absent is zero.
using Deviations = std::map<Unsure, double>;

/// The input's cost at a deviation, within its bounds.
[[nodiscard]] double cost_at(const UncertainInput& input, double deviation);

/// A scenario that can be simulated with its uncertain inputs moved.
class Trial {
 public:
  /// `knowledge` must outlive it. Throws InputError for a job that cannot run.
  Trial(Scenario scenario, const Knowledge& knowledge);

  /// Another scenario on the same texts, whatever its cut-off.
  [[nodiscard]] Trial variant(Scenario scenario) const;

  /// Narrower for what a profile has measured.
  [[nodiscard]] const Doubts& doubts() const { return narrowed_ ? *narrowed_ : knowledge_->doubts; }

  /// The inputs that can matter to this scenario.
  [[nodiscard]] const std::vector<Unsure>& inputs() const { return inputs_; }

  /// With nothing moved.
  [[nodiscard]] const Result& usual() const { return usual_; }
  [[nodiscard]] Result at(const Deviations& deviations) const;

  /// What `at` simulates.
  [[nodiscard]] std::pair<Scenario, Parameters> moved(const Deviations& deviations) const;

 private:
  [[nodiscard]] double cost_of(const Unsure& unsure, const Deviations& deviations) const;
  void scale_key(Scenario& scenario, const std::string& name, double factor) const;

  Scenario scenario_;
  const Knowledge* knowledge_;
  Result usual_;
  /// Both are null without a profile.
  std::shared_ptr<const Doubts> narrowed_;
  std::shared_ptr<const MeasuredRates> measured_;
  std::vector<Unsure> inputs_;
  int longest_text_;  ///< What shorter texts are a share of.
};

}  // namespace stepsim::estimate
