#include "formats/catalog.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <initializer_list>

#include "core/words.hpp"
#include "formats/files.hpp"

namespace stepsim::formats {
namespace {

std::vector<std::string> words_but(std::string_view name,
                                   std::initializer_list<std::string_view> noise) {
  std::vector<std::string> words = split(lower_case(name), " \t-_");
  std::erase_if(words,
                [&](const std::string& word) { return std::ranges::count(noise, word) > 0; });
  return words;
}

std::vector<std::string> gpu_words(std::string_view name) {
  std::vector<std::string> words;
  for (std::string& word : words_but(name, {"nvidia", "geforce", "tesla", "rtx"})) {
    if (word.starts_with("rtx")) word.erase(0, 3);
    if (word.starts_with("sxm")) word = "sxm";  // Whatever its generation.
    if ((word == "gb" || word == "ti") && !words.empty()) {
      words.back() += word;
    } else {
      words.push_back(word);
    }
  }
  return words;
}

std::vector<std::string> machine_words(std::string_view name) { return words_but(name, {}); }

/// A name on the Hub: neither its owner nor its tuning changes the model's shape. Nor does the
/// "lora_" of torchtune's names.
std::vector<std::string> model_words(std::string_view name) {
  if (std::ranges::count(name, '/') == 1 && !name.starts_with('.') && !name.starts_with('/'))
    name.remove_prefix(name.find('/') + 1);
  return words_but(name, {"hf", "meta", "chat", "instruct", "it", "lora", "qlora"});
}

/// "Llama2 7B" is "llama-2-7b", but "llama-27b" is not. "llama3_1_8b" is "llama-3.1-8b".
std::string spelling(const std::vector<std::string>& words) {
  const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
  std::string text;
  for (const std::string& word : words) {
    if (!text.empty() && is_digit(text.back()) && is_digit(word[0])) text += '-';
    text += word;
  }
  std::ranges::replace(text, '.', '-');
  return text;
}

}  // namespace

Catalog::Catalog(std::string_view topic, std::string_view kind, Words words)
    : topic_(topic), kind_(kind), words_(words) {
  const Node file = read_embedded(topic_ + ".json");
  for (const auto& [name, value] : *file.map()) {
    by_spelling_[spelling(words_(name))] = rows_.size();
    Row row{name, value};
    if (const Node* aliases = value.find("aliases")) {
      for (const Node& alias : *aliases->list()) {
        row.aliases.push_back(*alias.text());
        by_spelling_.emplace(spelling(words_(*alias.text())), rows_.size());
      }
    }
    rows_.push_back(std::move(row));
  }
}

const Catalog::Row* Catalog::find(std::string_view typed) const {
  const auto found = by_spelling_.find(spelling(words_(typed)));
  return found == by_spelling_.end() ? nullptr : &rows_[found->second];
}

std::vector<std::string_view> Catalog::candidates(std::string_view typed) const {
  const std::vector<std::string> wanted = words_(typed);
  const auto has_all = [&](const std::string& name) {
    const std::vector<std::string> words = words_(name);
    return std::ranges::all_of(
        wanted, [&](const std::string& word) { return std::ranges::count(words, word) > 0; });
  };
  std::vector<std::string_view> found;
  for (const Row& row : rows_) {
    if (!wanted.empty() && (has_all(row.name) || std::ranges::any_of(row.aliases, has_all)))
      found.push_back(row.name);
  }
  return found;
}

void Catalog::refuse(const Field& field, std::string_view other_way) const {
  const std::string typed = field.name();
  std::vector<std::string_view> known = candidates(typed);
  if (known.size() > 1) {
    const bool has_owner = typed.find('/') != std::string::npos;  // So it may be none of them.
    field.refuse(
        fmt::format("{} could be more than one {}", quote(typed), kind_),
        fmt::format("write one of: {}{}", joined(known, ", "), has_owner ? other_way : ""));
  }
  std::string guess = known.empty() ? "" : fmt::format("did you mean \"{}\"?", known.front());
  if (guess.empty()) {
    for (const Row& row : rows_) known.push_back(row.name);
    guess = suggestion(typed, known, "");
  }
  field.refuse(fmt::format("{} is not a known {}", quote(typed), kind_),
               fmt::format("{}`stepsim list {}` shows them all{}",
                           guess.empty() ? "" : guess + "\n  ", topic_, other_way));
}

const Catalog& gpu_catalog() {
  static const Catalog catalog("gpus", "GPU", gpu_words);
  return catalog;
}

const Catalog& machine_catalog() {
  static const Catalog catalog("machines", "machine", machine_words);
  return catalog;
}

const Catalog& model_catalog() {
  static const Catalog catalog("models", "model", model_words);
  return catalog;
}

}  // namespace stepsim::formats
