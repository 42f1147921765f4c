#pragma once

#include <string_view>
#include <vector>

namespace stepsim::calibrate {

struct SourceFile {
  std::string_view name;
  std::string_view text;
};

/// The files of probes/, which are built into stepsim.
[[nodiscard]] std::vector<SourceFile> probe_sources();

}  // namespace stepsim::calibrate
