#include "formats/field.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/spelling.hpp"
#include "core/words.hpp"
#include "formats/quantity.hpp"

namespace stepsim::formats {

void Field::refuse(std::string problem, std::string fix) const {
  throw InputError(std::string(key), std::move(problem), std::move(fix), node.place.text());
}

Field member(const Node& parent, std::string_view name) {
  const Node* const found = parent.find(name);
  if (!found) Field{parent, name}.refuse("is missing", "add it");
  return {*found, name};
}

std::span<const Node> Field::items() const {
  if (!node.list()) return {&node, 1};
  if (node.list()->empty()) refuse("the list is empty", "fill it, or leave the key out");
  return *node.list();
}

bool Field::boolean() const {
  if (node.boolean()) return *node.boolean();
  const std::string word = node.text() ? lower_case(trimmed(*node.text())) : node.description();
  if (word == "true" || word == "yes" || word == "on" || word == "1") return true;
  if (word == "false" || word == "no" || word == "off" || word == "0") return false;
  refuse(node.description() + " is neither true nor false", "write true or false");
}

double Field::number() const {
  std::optional<double> value;
  if (node.number()) value = *node.number();
  if (node.text()) value = parse_number(trimmed(*node.text()));
  if (!value) {
    refuse(node.description() + " is not a number",
           "write plain digits without commas or a suffix, as in 2048, 0.5 or 1e9");
  }
  if (*value < limits.low) {
    refuse(fmt::format("{} is too small", *value), fmt::format("the least is {}", limits.low));
  }
  if (*value > limits.high) {
    refuse(fmt::format("{} is too large", *value), fmt::format("the most is {}", limits.high));
  }
  return *value;
}

int Field::whole_number() const {
  const double value = Field{node, key, {limits.low, std::min(limits.high, 2e9)}}.number();
  if (value != std::floor(value)) {
    refuse(fmt::format("{} is not a whole number", value),
           fmt::format("did you mean {} or {}?", std::floor(value), std::ceil(value)));
  }
  return static_cast<int>(value);
}

std::string Field::name() const {
  if (node.number()) return node.description();
  if (!node.text() || trimmed(*node.text()).empty()) {
    refuse("a name is expected, not " + node.description(), "");
  }
  return std::string(trimmed(*node.text()));
}

std::size_t Field::choice(std::span<const std::string_view> choices) const {
  std::string typed = node.text() ? *node.text() : node.description();
  if (node.boolean() && !*node.boolean()) typed = "none";
  const std::string wanted = squashed(typed);
  for (std::size_t index = 0; index < choices.size(); ++index) {
    if (squashed(choices[index]) == wanted ||
        (choices[index] == "none" && (wanted == "no" || wanted == "off")))
      return index;
  }
  const std::string all = "the values are " + joined(choices, ", ");
  const std::string near = node.text() ? suggestion(typed, choices, "") : "";
  refuse(node.description() + " is not a known value", near.empty() ? all : near + "\n  " + all);
}

std::string squashed(std::string_view text) {
  std::string kept = lower_case(text);
  std::erase_if(kept, [](char letter) {
    return std::string_view(" \t-_.").find(letter) != std::string_view::npos;
  });
  return kept;
}

std::string plain_key(std::string_view typed) {
  std::string key = lower_case(trimmed(typed));
  std::ranges::replace(key, '-', '_');
  return key;
}

std::string suggestion(std::string_view typed, std::span<const std::string_view> candidates,
                       std::string otherwise) {
  const std::string nearest = nearest_spelling(typed.substr(0, 200), candidates);
  return nearest.empty() ? std::move(otherwise) : fmt::format("did you mean \"{}\"?", nearest);
}

}  // namespace stepsim::formats
