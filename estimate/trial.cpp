#include "estimate/trial.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "core/keys.hpp"
#include "core/measured_rates.hpp"
#include "estimate/measured_doubts.hpp"
#include "estimate/scope.hpp"
#include "sim/simulate.hpp"

namespace stepsim::estimate {
namespace {

AnySetting setting_of(Scenario& scenario, const std::string& name) {
  const std::vector<Key> keys = keys_of(scenario);
  return std::ranges::find(keys, name, &Key::name)->setting;
}

bool is_stated(Scenario& scenario, const std::string& name) {
  return !name.empty() && std::visit([](const auto* setting) { return setting->stated(); },
                                     setting_of(scenario, name));
}

int longest_text(const Scenario& completed) {
  const int cut_off = completed.training.seq_len.value_or(0);
  return std::min(cut_off, completed.data.lengths.max.value_or(cut_off));
}

}  // namespace

double cost_at(const UncertainInput& input, double deviation) {
  const double spread = deviation < 0 ? input.spread.low : input.spread.high;
  return std::clamp(std::exp(deviation * spread), input.bounds.low, input.bounds.high);
}

Trial::Trial(Scenario scenario, const Knowledge& knowledge)
    : scenario_(std::move(scenario)),
      knowledge_(&knowledge),
      usual_(sim::simulate(scenario_, knowledge.parameters)),
      longest_text_(longest_text(usual_.scenario)) {
  if (const Cluster& cluster = usual_.scenario.cluster; cluster.measured) {
    narrowed_ = std::make_shared<const Doubts>(narrowed(knowledge.doubts, cluster));
    // Otherwise the measured figures would undo whatever the levers do to the constants.
    MeasuredRates pinned = *cluster.measured;
    pinned.usual = std::make_shared<const Parameters>(knowledge.parameters);
    measured_ = std::make_shared<const MeasuredRates>(std::move(pinned));
  }
  for (std::size_t index = 0; index < doubts().inputs.size(); ++index) {
    const UncertainInput& input = doubts().inputs[index];
    if (is_within(input.scope, usual_) && !is_stated(scenario_, input.unless_stated))
      inputs_.emplace_back(index, owner_name(input.owner, usual_.scenario.cluster));
  }
}

Trial Trial::variant(Scenario scenario) const {
  Trial other(std::move(scenario), *knowledge_);
  if (longest_text_ > 0) other.longest_text_ = longest_text_;
  return other;
}

void Trial::scale_key(Scenario& scenario, const std::string& name, double factor) const {
  if (name == "data.lengths.mean") {  // It has no default to scale.
    const double mean = factor * longest_text_;
    scenario.data.lengths.mean = std::clamp<double>(mean, 1, longest_text(usual_.scenario));
    return;
  }
  const AnySetting setting = setting_of(scenario, name);
  if (auto* const* time = std::get_if<Setting<Seconds>*>(&setting)) {
    **time = ***time * factor;
  } else if (auto* const* rate = std::get_if<Setting<BytesPerSecond>*>(&setting)) {
    **rate = ***rate * factor;
  } else {
    throw std::logic_error("an uncertain input cannot move " + name);
  }
}

double Trial::cost_of(const Unsure& unsure, const Deviations& deviations) const {
  const auto found = deviations.find(unsure);
  return found == deviations.end() ? 1 : cost_at(doubts().inputs[unsure.first], found->second);
}

std::pair<Scenario, Parameters> Trial::moved(const Deviations& deviations) const {
  Scenario scenario = scenario_;
  scenario.cluster = usual_.scenario.cluster;  // For the defaults that are scaled.
  scenario.cluster.measured = measured_;
  Parameters parameters = knowledge_->parameters;
  for (const Unsure& unsure : inputs_) {
    const UncertainInput& input = doubts().inputs[unsure.first];
    const double cost = cost_of(unsure, deviations);
    if (cost == 1) continue;
    for (const Lever& lever : input.levers) {
      const double factor = std::pow(cost, lever.exponent);
      if (lever.constant) {
        parameters[*lever.constant] *= factor;
      } else {
        scale_key(scenario, lever.name, factor);
      }
    }
  }
  return {std::move(scenario), parameters};
}

Result Trial::at(const Deviations& deviations) const {
  const auto stays = [&](const Unsure& unsure) { return cost_of(unsure, deviations) == 1; };
  if (std::ranges::all_of(inputs_, stays)) return usual_;
  const auto [scenario, parameters] = moved(deviations);

  // What was moved is still not the user's word.
  Result result = sim::simulate(scenario, parameters);
  result.scenario = usual_.scenario;
  if (const Setting<double>& mean = scenario.data.lengths.mean; mean.has_value())
    result.scenario.data.lengths.mean.assume(std::round(*mean));
  return result;
}

}  // namespace stepsim::estimate
