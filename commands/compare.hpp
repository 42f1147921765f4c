#pragma once

#include <optional>
#include <string>
#include <vector>

#include "commands/request.hpp"

namespace stepsim::commands {

struct CompareOptions {
  std::vector<std::string> alternatives;  ///< Each as "KEY=VALUE KEY=VALUE".
  std::optional<std::string> sweep;       ///< "KEY=A..B" or "KEY=A,B,C", for each alternative.
  bool replan = false;                    ///< Each side gets its best settings.
  bool methods = false;                   ///< That for each method, whatever the scenario states.
  bool as_stated = false;                 ///< No search of any kind.
  std::optional<std::string> global_batch;
  std::vector<formats::Changes> changes;  ///< More options, already read.
};

/// Where nothing states a training setting or a real run, the answer is that of `methods`.
[[nodiscard]] Answer compare(const Request& request, const CompareOptions& options);

}  // namespace stepsim::commands
