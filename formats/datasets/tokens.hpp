#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

#include "core/model_config.hpp"

namespace stepsim::formats {

/// Estimates a text's tokens without a tokenizer, as a weighted sum of its words, digits, marks,
/// indents, Chinese characters and so on. data/tokenizers.json has the weights for several real
/// tokenizers; a model gets those of its own type, or of the nearest size of vocabulary.
class TokenRule {
 public:
  static constexpr std::size_t feature_count = 14;

  explicit TokenRule(const ModelConfig& model);

  [[nodiscard]] double tokens(std::string_view text) const;
  [[nodiscard]] const std::string& tokenizer() const { return tokenizer_; }

 private:
  std::string tokenizer_;
  std::array<double, feature_count> weights_{};
};

}  // namespace stepsim::formats
