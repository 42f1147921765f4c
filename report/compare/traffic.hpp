#pragma once

#include <string>
#include <string_view>

#include "core/result.hpp"

// What a job sends, and what it waits for.

namespace stepsim::report {

[[nodiscard]] bool offloads(const Training& training);
[[nodiscard]] bool is_link(Cause cause);
[[nodiscard]] double share_of(const Result& result, Cause cause);

/// The link that the job waits for longest, or else that carries the most.
[[nodiscard]] Cause busiest_link(const Result& result);

/// "PCIe", "the optimizer on the CPU".
[[nodiscard]] std::string_view awaited_text(Cause cause);

/// "LoRA gradients are 80 MB a step".
[[nodiscard]] std::string payload_text(const Result& result, Cause link);

/// The sentence on traffic that costs little: hidden, or too small to matter.
[[nodiscard]] std::string harmless_traffic_text(const Result& result, std::string_view whose);

}  // namespace stepsim::report
