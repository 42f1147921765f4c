#include "calibrate/program.hpp"

#include "calibrate/child.hpp"

namespace stepsim::calibrate {

std::optional<Finished> run_program(const std::vector<std::string>& words, Seconds limit) {
  const auto child = Child::start(words);
  if (!child) return std::nullopt;
  const std::optional<int> status = child->finish(limit);
  return Finished{.status = status, .output = child->output(), .errors = child->errors()};
}

}  // namespace stepsim::calibrate
