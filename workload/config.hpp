#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "core/model_config.hpp"
#include "core/result.hpp"
#include "workload/nn/activation.hpp"

namespace stepsim::workload {

/// What `architectures` asks for on top of the model.
enum class Head {
  usual,
  language_model,
  masked_language_model,
  pretraining,
  next_sentence,
  sequence_classification,
  token_classification,
  question_answering,
  image_classification,
};

/// Checked reading of a config, or of one of its nested objects. An absent or null key gives the
/// default; a bad value throws InputError.
class Config {
 public:
  /// Sizes that fall back on their default are added to `assumed`, if given.
  explicit Config(const ModelConfig& config, std::vector<AssumedSize>* assumed = nullptr,
                  std::string prefix = {})
      : config_(config), assumed_(assumed), prefix_(std::move(prefix)) {}

  [[nodiscard]] Config nested(std::string_view key) const;
  [[nodiscard]] bool empty() const;
  [[nodiscard]] bool has(std::string_view key) const;
  [[nodiscard]] bool is_null(std::string_view key) const;

  /// Of several names for one thing, the first that the config uses; else the first.
  [[nodiscard]] std::string_view first_of(std::initializer_list<std::string_view> keys) const;

  /// A whole number from 1 up.
  [[nodiscard]] double size(std::string_view key, double absent) const;
  /// A whole number from 0 up, and zero where null.
  [[nodiscard]] double size_or_zero(std::string_view key, double absent) const;
  [[nodiscard]] int layers(std::string_view key, int absent) const;
  /// A size that divides `whole`, which is called `whole_name`.
  [[nodiscard]] double divisor(std::string_view key, double absent, double whole,
                               std::string_view whole_name) const;
  [[nodiscard]] double number(std::string_view key, double absent) const;
  /// From 0 to 1.
  [[nodiscard]] double share(std::string_view key, double absent) const;
  [[nodiscard]] bool flag(std::string_view key, bool absent) const;
  [[nodiscard]] std::string_view text(std::string_view key, std::string_view absent) const;
  /// Whole numbers from `least` up.
  [[nodiscard]] std::vector<double> sizes(std::string_view key, std::vector<double> absent,
                                          double least = 1) const;
  [[nodiscard]] std::vector<std::string> texts(std::string_view key) const;

  [[nodiscard]] Activation activation(std::string_view key, Activation absent) const;
  /// One of `offered`, whose first is the usual one.
  [[nodiscard]] Head head(std::initializer_list<Head> offered) const;
  [[nodiscard]] double labels() const { return size("num_labels", 2); }

  [[noreturn]] void refuse(std::string_view key, const std::string& problem,
                           const std::string& fix) const;

  static constexpr int most_layers = 10'000;

 private:
  [[nodiscard]] const ModelConfig::Value* find(std::string_view key) const;
  template <class T>
  [[nodiscard]] const T* get(std::string_view key, std::string_view expected) const;
  [[nodiscard]] double assume(std::string_view key, double value) const;
  [[nodiscard]] double checked(std::string_view key, double value, double least, double most) const;

  const ModelConfig& config_;
  std::vector<AssumedSize>* assumed_;
  std::string prefix_;
};

}  // namespace stepsim::workload
