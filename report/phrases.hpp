#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/keys.hpp"
#include "core/quantity_text.hpp"
#include "core/result.hpp"
#include "report/page.hpp"

namespace stepsim::report {

/// "42%". A part of the whole never rounds to 0% or 100%.
[[nodiscard]] std::string percent_text(double share);

/// "0.40", "29.22", "1,200": in no currency.
[[nodiscard]] std::string money_text(double amount);

/// "1 sample", "1,024 samples".
[[nodiscard]] std::string counted(double count, std::string_view noun);

/// " (likely A to B)", or nothing where both ends read the same.
template <class T>
[[nodiscard]] std::string range_text(Range<T> range) {
  const std::string low = text_of(range.low);
  const std::string high = text_of(range.high);
  return low == high ? "" : " (likely " + low + " to " + high + ')';
}

/// "one rtx-4090", "2 nodes of 8 x h100-sxm", "2 x rtx-3090 + 1 x rtx-4090".
[[nodiscard]] std::string cluster_text(const Cluster& cluster);

/// What the job's files set that is not simulated. It belongs right after the answer's sentence.
void add_unmodelled(Page& page, const std::vector<Unmodelled>& settings);

/// A row for each cause of the fullest GPU's memory, the largest first: cause, size, meaning.
[[nodiscard]] std::vector<Page::Row> memory_by_cause(const MemoryUse& memory);

/// How every answer ends: its notes, then each default that was filled in.
void add_notes_and_assumptions(Page& page, const std::vector<std::string>& notes,
                               const std::vector<Key>& keys,
                               const std::vector<AssumedSize>& model = {});

}  // namespace stepsim::report
