#include "formats/datasets/tokens.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/names.hpp"
#include "formats/files.hpp"

namespace stepsim::formats {
namespace {

// tests/oracle/fit_token_rules.py defines each as a pattern.
// clang-format off
enum Feature { word, late_letter, inner_capital, number, digit, mark_run, mark, line, indent,
               late_blank, accent, alphabet, han, other };
// clang-format on
constexpr auto feature_names =
    spell("word", "late_letter", "inner_capital", "number", "digit", "mark_run", "mark", "line",
          "indent", "late_blank", "accent", "alphabet", "han", "other");
static_assert(feature_names.size() == TokenRule::feature_count);

using Counts = std::array<double, TokenRule::feature_count>;

/// The kind of an ASCII character, by the feature that counts it.
Feature kind_of(unsigned char byte) {
  if ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z') return word;
  if (byte >= '0' && byte <= '9') return digit;
  if (byte == ' ' || byte == '\t') return indent;
  return byte > ' ' && byte < 0x7f ? mark : other;
}

/// By the first two bytes of a character in UTF-8.
Feature script_of(unsigned char first, unsigned char second) {
  const int both = first << 8 | second;
  if (both < 0xcdb0) return accent;                      // Up to U+036F.
  if (both < 0xe000) return alphabet;                    // Greek, Cyrillic, Hebrew, Arabic.
  return both >= 0xe4b8 && both < 0xea00 ? han : other;  // U+4E00 to U+9FFF.
}

Counts features_of(std::string_view text) {
  constexpr int common_word_letters = 6;
  Counts counts{};
  Feature previous = other;
  int run = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<unsigned char>(text[at]);
    const Feature kind = kind_of(byte);
    run = kind == previous ? run + 1 : 1;
    previous = kind;
    if (kind == word) {
      counts[word] += run == 1;
      counts[late_letter] += run > common_word_letters;
      counts[inner_capital] += run > 1 && byte <= 'Z';
    } else if (kind == digit || kind == mark) {
      counts[kind == digit ? number : mark_run] += run == 1;
      ++counts[kind];
    } else if (kind == indent) {
      counts[indent] += run == 2;
      counts[late_blank] += run > 1;
    } else if (byte == '\n') {
      ++counts[line];
    } else if (byte >= 0xc0 && at + 1 < text.size()) {
      ++counts[script_of(byte, static_cast<unsigned char>(text[at + 1]))];
    }
  }
  return counts;
}

template <class T>
const T* value_in(const ModelConfig& model, std::string_view key) {
  const auto found = model.values.find(key);
  return found == model.values.end() ? nullptr : std::get_if<T>(&found->second);
}

/// Zero for the model's own tokenizer, and huge for one that is not `general` enough to stand in.
double distance(const Node& rule, const ModelConfig& model) {
  const std::string* const type = value_in<std::string>(model, "model_type");
  const Node::List& types = *rule.find("model_types")->list();
  if (type && std::ranges::any_of(types, [&](const Node& each) { return *each.text() == *type; }))
    return 0;
  double vocabulary = 32000;  // Llama's default, which LLaVA's configs rely on.
  for (const char* const key : {"text_config.vocab_size", "padded_vocab_size", "vocab_size"}) {
    if (const double* const size = value_in<double>(model, key)) vocabulary = std::max(1.0, *size);
  }
  const double apart = std::abs(std::log(vocabulary / *rule.find("vocabulary")->number()));
  return (rule.find("general") ? 1 : 1e3) + apart;
}

}  // namespace

TokenRule::TokenRule(const ModelConfig& model) {
  const Node rules = read_embedded("tokenizers.json");
  const auto& [name, rule] = *std::ranges::min_element(
      *rules.map(), {}, [&](const auto& each) { return distance(each.second, model); });
  tokenizer_ = name;
  for (std::size_t feature = 0; feature < feature_count; ++feature)
    weights_[feature] = *rule.find("tokens_per")->find(feature_names[feature])->number();
}

double TokenRule::tokens(std::string_view text) const {
  const Counts counts = features_of(text);
  return std::inner_product(counts.begin(), counts.end(), weights_.begin(), 0.0);
}

}  // namespace stepsim::formats
