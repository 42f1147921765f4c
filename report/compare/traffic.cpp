#include "report/compare/traffic.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/degrees.hpp"
#include "core/names.hpp"
#include "report/phrases.hpp"

namespace stepsim::report {
namespace {

constexpr std::array links{Cause::nvlink, Cause::pcie, Cause::network};
constexpr auto awaited =
    spell("the GPU's own work", "Python", "NVLink", "PCIe", "the network",
          "the optimizer on the CPU", "input from the CPU", "NVMe", "GPUs that hold other layers");
static_assert(awaited.size() == cause_count);

/// In the decimal units that links are rated in.
std::string amount_text(Bytes amount) {
  double size = amount.value() / 1e3;
  for (const char* unit : {"kB", "MB", "GB"}) {
    if (size < 999.5) return fmt::format("{:.{}f} {}", size, size < 9.95 ? 1 : 0, unit);
    size /= 1e3;
  }
  return number_text(size) + " TB";
}

std::string_view exchanged(const Training& training) {
  if (splits_model(training)) return "Activations and gradients";
  switch (*training.strategy) {
    case Strategy::dp:
      return "DataParallel's copies of weights and outputs";
    case Strategy::layer_split:
      return "Activations between the GPUs";
    case Strategy::zero1:
    case Strategy::zero2:
      return training.peft.method == PeftMethod::lora ? "LoRA gradients and updates"
                                                      : "Gradients and updated weights";
    case Strategy::zero3:
    case Strategy::fsdp:
    case Strategy::fsdp_grad_op:
    case Strategy::hsdp:
      return "Sharded weights and gradients";
    default:
      if (training.peft.method == PeftMethod::lora) return "LoRA gradients";
      return training.peft.method == PeftMethod::prefix ? "The prefix's gradients" : "Gradients";
  }
}

}  // namespace

bool offloads(const Training& training) {
  return offloads_state(training) || training.offload.activations != OffloadTarget::none;
}

bool is_link(Cause cause) { return std::ranges::count(links, cause) > 0; }

double share_of(const Result& result, Cause cause) {
  return result.breakdown[cause] / result.step_time;
}

Cause busiest_link(const Result& result) {
  return std::ranges::max(links, {}, [&](Cause link) {
    return std::pair(std::floor(100 * share_of(result, link)), result.traffic[link].value());
  });
}

std::string_view awaited_text(Cause cause) { return awaited[static_cast<std::size_t>(cause)]; }

std::string payload_text(const Result& result, Cause link) {
  const Training& training = result.scenario.training;
  const bool copies = link == Cause::pcie && offloads(training);
  std::string what = fmt::format("{}{}", exchanged(training), copies ? ", with offload," : "");
  if (result.scenario.cluster.gpus() == 1) what = copies ? "Offloaded tensors" : "Batches";
  return fmt::format("{} are {} a step", what, amount_text(result.traffic[link]));
}

std::string harmless_traffic_text(const Result& result, std::string_view whose) {
  const Cause link = busiest_link(result);
  if (result.traffic[link].value() == 0) return "Nothing but its batches crosses a link.";
  const Training& training = result.scenario.training;
  const double wait = share_of(result, link);
  const std::string payload = payload_text(result, link);
  if (wait < 0.01 && training.overlap_comm == true) {
    return fmt::format("{} and already hidden behind {}.", payload,
                       *training.strategy < Strategy::zero3 ? "backward" : "the GPU's work");
  }
  return fmt::format("{}, and waiting for {} takes {} of {} step.", payload, awaited_text(link),
                     percent_text(wait), whose);
}

}  // namespace stepsim::report
