#pragma once

#include <string>
#include <vector>

#include "report/page.hpp"

namespace stepsim::report {

struct KeyEntry {
  std::string name;
  std::string values;
  std::string fallback;
  std::string help;
};

/// Every key of a scenario and of a collective, in words.
[[nodiscard]] std::vector<KeyEntry> key_entries();

[[nodiscard]] std::string keys_text(Colour colour);

/// The tables of docs/scenario.md.
[[nodiscard]] std::string keys_markdown();

}  // namespace stepsim::report
