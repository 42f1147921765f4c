#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/scenario_document.hpp"
#include "report/page.hpp"

namespace stepsim::cli {

enum class Status { answered = 0, our_fault = 1, bad_input = 2 };

/// The command line, parsed.
struct Options {
  bool json = false;
  report::Colour colour = report::Colour::off;
  std::optional<std::string> constants;

  std::optional<std::string> file;
  std::optional<std::string> machine;
  std::vector<formats::Change> changes;  ///< Short flags, then each --set.
  std::vector<std::string> observed;

  std::optional<std::string> trace;
  std::vector<std::string> alternatives;  ///< Each --with.

  std::string topic;
  bool markdown = false;
};

}  // namespace stepsim::cli
