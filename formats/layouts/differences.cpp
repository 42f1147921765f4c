#include "formats/layouts/differences.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "core/words.hpp"
#include "formats/layouts/megatron.hpp"
#include "formats/layouts/torchtitan.hpp"

namespace stepsim::formats {
namespace {

struct Worded {
  std::string name;
  std::string with_value;
  bool operator==(const Worded&) const = default;
};

std::vector<Worded> megatron_words(const JobLayout& layout) {
  std::vector<Worded> words;
  for (const auto settings_of : {megatron_degrees, megatron_stages, megatron_batch,
                                 megatron_sharding, megatron_offload, megatron_recomputation}) {
    for (const auto& [name, value] : settings_of(layout)) {
      if (value.is_null()) continue;
      std::string flag = "--" + name;
      std::ranges::replace(flag, '_', '-');
      std::string literal = titan_literal(value, TitanConfig::toml);
      if (literal.find('|') == std::string::npos) std::erase(literal, '"');
      words.push_back({flag, literal == "true" ? flag : fmt::format("{} {}", flag, literal)});
    }
  }
  return words;
}

std::vector<Worded> torchtitan_words(const JobLayout& layout) {
  std::vector<Worded> words;
  for (const auto settings_of :
       {torchtitan_degrees, torchtitan_stages, torchtitan_batch, torchtitan_recomputation}) {
    for (const auto& [name, value] : settings_of(layout, TitanConfig::toml)) {
      if (!value.is_null())
        words.push_back(
            {name, fmt::format("{}={}", name, titan_literal(value, TitanConfig::toml))});
    }
  }
  return words;
}

}  // namespace

std::string differences_text(const JobLayout& from, const JobLayout& to) {
  if (!has_degrees(*to.training.framework)) return "";
  const bool is_megatron = to.training.framework == Framework::megatron;
  const auto words_of = is_megatron ? megatron_words : torchtitan_words;
  const std::vector<Worded> before = words_of(from);
  const std::vector<Worded> after = words_of(to);
  std::vector<std::string> given;
  std::vector<std::string> dropped;
  for (const Worded& word : after) {
    if (std::ranges::count(before, word) == 0) given.push_back(word.with_value);
  }
  for (const Worded& word : before) {
    if (std::ranges::count(after, word.name, &Worded::name) == 0) dropped.push_back(word.name);
  }
  std::string text = joined(given, " ");
  if (!dropped.empty())
    text += fmt::format("{}drop {}", text.empty() ? "" : ", and ", joined(dropped, " "));
  return text.empty() ? text : fmt::format("{}: {}", is_megatron ? "Megatron" : "torchtitan", text);
}

}  // namespace stepsim::formats
