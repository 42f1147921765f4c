#include "report/layouts/waits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <span>

#include "core/degrees.hpp"
#include "core/names.hpp"
#include "report/compare/words.hpp"
#include "report/phrases.hpp"

namespace stepsim::report {
namespace {

constexpr double worth_naming = 0.015;
constexpr std::size_t most_named = 3;
constexpr auto wait_names =
    spell("the pipeline's bubble", "tensor-parallel traffic", "context-parallel traffic",
          "the experts' all-to-all", "the traffic of gradients and weights");

std::array<Seconds, wait_names.size()> waits_of(const Result& result) {
  const ByCause<Seconds>& parts = result.breakdown;
  const auto& [tensor, context, expert] = result.exchanges;
  const Seconds links = parts[Cause::nvlink] + parts[Cause::pcie] + parts[Cause::network];
  return {parts[Cause::bubble], tensor, context, expert,
          std::max(Seconds{}, links - tensor - context - expert)};
}

/// The first in full, and the others after it in short.
std::string sentence_of(std::span<const WaitShift> waits, const auto& in_full,
                        const auto& in_short) {
  if (waits.empty()) return "";
  waits = waits.first(std::min(waits.size(), most_named));
  std::string text = fmt::format("{} {}", capitalized(waits.front().name), in_full(waits.front()));
  for (const WaitShift& wait : waits.subspan(1))
    text +=
        fmt::format(", {}{} {}", &wait == &waits.back() ? "and " : "", wait.name, in_short(wait));
  return text + '.';
}

}  // namespace

std::vector<WaitShift> wait_shifts(const Result& from, const Result& to) {
  if (!splits_model(from.scenario.training) && !splits_model(to.scenario.training)) return {};
  const auto before = waits_of(from);
  const auto after = waits_of(to);
  const auto cost = [](const Result& result, Seconds time) {
    return time.value() * result.scenario.cluster.gpus() / result.global_batch;
  };
  const double whole = std::max(cost(from, from.step_time), cost(to, to.step_time));
  const Degrees old = degrees_of(from.scenario.training);
  const Degrees degrees = degrees_of(to.scenario.training);
  const std::array differ{old.stages != degrees.stages, old.tensor != degrees.tensor,
                          old.context != degrees.context, old.expert != degrees.expert, false};
  std::vector<WaitShift> shifts;
  shifts.reserve(wait_names.size());
  for (std::size_t index = 0; index < wait_names.size(); ++index) {
    shifts.push_back({wait_names[index], before[index] / from.step_time,
                      after[index] / to.step_time,
                      (cost(to, after[index]) - cost(from, before[index])) / whole, differ[index]});
  }
  if (std::max(old.stages, degrees.stages) > 1)
    shifts.back().name = "the traffic between stages and replicas";
  std::ranges::stable_sort(shifts, std::greater{},
                           [](const WaitShift& shift) { return std::abs(shift.growth); });
  return shifts;
}

std::string shifts_text(const Result& from, const Result& to) {
  std::vector<WaitShift> shifts = wait_shifts(from, to);
  // A share also falls where only another wait grows.
  std::erase_if(shifts, [](const WaitShift& each) {
    return percent_text(each.from) == percent_text(each.to) ||
           (!each.degree_differs &&
            std::min(std::abs(each.to - each.from), std::abs(each.growth)) < worth_naming);
  });
  return sentence_of(
      shifts,
      [](const WaitShift& shift) {
        return fmt::format("goes from {} of the step to {}", percent_text(shift.from),
                           percent_text(shift.to));
      },
      [](const WaitShift& shift) {
        return fmt::format("from {} to {}", percent_text(shift.from), percent_text(shift.to));
      });
}

std::string waits_text(const Result& result) {
  std::vector<WaitShift> waits = wait_shifts(result, result);
  std::erase_if(waits, [](const WaitShift& wait) { return wait.to < worth_naming; });
  std::ranges::stable_sort(waits, std::greater{}, &WaitShift::to);
  return sentence_of(
      waits,
      [](const WaitShift& wait) {
        return fmt::format("takes {} of the step", percent_text(wait.to));
      },
      [](const WaitShift& wait) { return percent_text(wait.to); });
}

}  // namespace stepsim::report
