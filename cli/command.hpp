#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "commands/answer.hpp"
#include "commands/context.hpp"

namespace stepsim::cli {

struct Flag {
  std::string name;  ///< Without dashes, it takes the arguments that follow no flag.
  std::string
      placeholder;  ///< Empty: it has no value. "[N]": that may be left out. "N...": several.
  std::string help;
  std::function<void(const std::string&)> take;  ///< Called for each value.
};

// The usual things to do with a value.
inline auto into(std::optional<std::string>& text) {
  return [&text](const std::string& value) { text = value; };
}
inline auto into(std::vector<std::string>& texts) {
  return [&texts](const std::string& value) { texts.push_back(value); };
}
inline auto into(bool& given) {
  return [&given](const std::string&) { given = true; };
}

struct Command {
  std::string name;
  std::string help;
  std::vector<Flag> flags;  ///< What they fill lives as long as `run`.
  std::function<commands::Answer(const commands::Context&)> run;
  std::string examples;  ///< A line each.
};

}  // namespace stepsim::cli
