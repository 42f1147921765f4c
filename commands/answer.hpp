#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "formats/node.hpp"
#include "report/page.hpp"

namespace stepsim::commands {

/// The program's exit status.
enum class Status {
  answered = 0,
  our_fault = 1,
  bad_input = 2,
  found_fault = 3,
  interrupted = 130
};

/// What a command found. Each form is made only if it is asked for.
struct Answer {
  std::function<formats::Node()> json;
  std::function<std::string(report::Colour)> text;
  Status status = Status::answered;
  /// A whole page with pictures, which may throw InputError. Empty for a list of scenarios, and
  /// where the command has no page.
  std::function<std::string()> html;
  /// Of a list of scenarios: the answer to each, for a caller that need not hold all of `json()`.
  std::shared_ptr<const std::vector<Answer>> items;
};

/// Keeps `value` for `json(value)` and `text(value, colour)`.
template <class Value, class Json, class Text>
Answer answer_with(Value value, Json json, Text text) {
  const auto kept = std::make_shared<const Value>(std::move(value));
  return {[kept, json] { return json(*kept); },
          [kept, text](report::Colour colour) { return text(*kept, colour); }};
}

/// The same, and for `html(value)`.
template <class Value, class Json, class Text, class Html>
Answer answer_with(Value value, Json json, Text text, Html html) {
  const auto kept = std::make_shared<const Value>(std::move(value));
  return {.json = [kept, json] { return json(*kept); },
          .text = [kept, text](report::Colour colour) { return text(*kept, colour); },
          .html = [kept, html = std::move(html)] { return html(*kept); }};
}

}  // namespace stepsim::commands
