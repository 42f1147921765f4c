#include "report/compare/words.hpp"

#include <fmt/format.h>

#include <cctype>
#include <cmath>

#include "core/degrees.hpp"
#include "report/phrases.hpp"

namespace stepsim::report {
namespace {

std::string span_text(const std::string& low, const std::string& high) {
  return low == high ? low : fmt::format("{}–{}", low, high);
}

std::string times(double factor) {
  return factor < 9.95 ? fmt::format("{:.1f}", factor) : number_text(std::round(factor));
}

std::string points(double factor) { return fmt::format("{:.0f}", 100 * std::abs(factor - 1)); }

/// For factors on the same side of 1.
std::string one_way(double low, double high) {
  if (high >= 2) return span_text(times(low), times(high)) + " times as fast";
  if (low <= 0.5) return span_text(times(1 / high), times(1 / low)) + " times slower";
  if (low * high >= 1) return span_text(points(low), points(high)) + "% faster";
  return span_text(points(high), points(low)) + "% slower";
}

}  // namespace

std::string factor_text(double factor) {
  return factor >= 0.1 && factor < 10 ? fmt::format("{:.2f}", factor) : number_text(factor);
}

std::string speedup_text(const Option& option) {
  return fmt::format("{} ({} to {})", factor_text(option.speedup),
                     factor_text(option.speedup_range.low), factor_text(option.speedup_range.high));
}

std::string gain_text(Range<double> speedup) {
  const auto [low, high] = speedup;
  const bool may_lose = low < 0.995;
  const bool may_gain = high > 1.005;
  if (!may_lose && !may_gain) return "the same speed to within 1%";
  if (!may_lose || !may_gain) return one_way(low, high);
  return fmt::format("from {} to {}", one_way(low, low), one_way(high, high));
}

std::string_view method_text(Method method) {
  return spell("QLoRA", "LoRA", "full tuning")[static_cast<std::size_t>(method)];
}

std::string tuning_text(const Scenario& scenario) {
  const Training& training = scenario.training;
  std::string text = fmt::format("{}, {} x {}", name_of(*training.strategy), *training.micro_batch,
                                 *training.grad_accum);
  if (splits_model(training))
    text = fmt::format("{}, {}", degrees_text(degrees_of(training), scenario.cluster.gpus()), text);
  if (training.virtual_stages.value_or(1) > 1)
    text += fmt::format(", {} chunks", *training.virtual_stages);
  if (training.checkpointing->share_of_layers > 0)
    text += training.checkpointing->selective ? ", selective" : ", checkpointing";
  if (training.offload.params != OffloadTarget::none) {
    text += ", weight offload";
  } else if (training.offload.optimizer != OffloadTarget::none) {
    text += ", optimizer offload";
  }
  return text;
}

std::string shortage_text(const Result& result) {
  const MemoryUse& memory = result.memory;
  if (result.fits_gpu) {
    return fmt::format("needs {} of host RAM on a node that has {}", text_of(memory.host),
                       text_of(*result.scenario.cluster.ram));
  }
  return fmt::format("needs {}{} on a GPU that has {}", text_of(memory.needed),
                     range_text(memory.range), text_of(memory.capacity));
}

std::string capitalized(std::string_view text) {
  std::string word(text);
  if (!word.empty()) word[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(word[0])));
  return word;
}

}  // namespace stepsim::report
