#pragma once

#include <string>
#include <vector>

#include "commands/request.hpp"
#include "core/symptoms.hpp"

namespace stepsim::commands {

/// A request with its logs sorted out.
struct SortedLogs {
  Request request;  ///< Without logs among its files, and observing only those that tell a figure.
  Symptoms symptoms;
  bool has_logs = false;
  bool has_job = false;
  std::vector<std::string> notes;
};

[[nodiscard]] SortedLogs sort_out_logs(const Request& request);

}  // namespace stepsim::commands
