#include "workload/config.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/error.hpp"

namespace stepsim::workload {
namespace {

/// Far above any real width, vocabulary or length, and still within an int.
constexpr double largest_size = 1e8;

constexpr auto activations = std::to_array<std::pair<std::string_view, Activation>>({
    {"silu", Activation::silu},
    {"swish", Activation::silu},
    {"mish", Activation::silu},
    {"gelu", Activation::gelu},
    {"gelu_pytorch_tanh", Activation::gelu},
    {"gelu_new", Activation::gelu_new},
    {"gelu_accurate", Activation::gelu_new},
    {"gelu_python_tanh", Activation::gelu_new},
    {"gelu_fast", Activation::gelu_fast},
    {"quick_gelu", Activation::quick_gelu},
    {"relu", Activation::relu},
    {"relu6", Activation::relu},
    {"leaky_relu", Activation::relu},
    {"relu2", Activation::relu_squared},
    {"tanh", Activation::tanh},
    {"sigmoid", Activation::tanh},
    {"linear", Activation::identity},
});

constexpr auto class_endings = std::to_array<std::pair<std::string_view, Head>>({
    {"ForCausalLM", Head::language_model},
    {"LMHeadModel", Head::language_model},
    {"ForConditionalGeneration", Head::language_model},
    {"ForMaskedLM", Head::masked_language_model},
    {"ForPreTraining", Head::pretraining},
    {"ForNextSentencePrediction", Head::next_sentence},
    {"ForSequenceClassification", Head::sequence_classification},
    {"ForTokenClassification", Head::token_classification},
    {"ForQuestionAnswering", Head::question_answering},
    {"ForImageClassification", Head::image_classification},
    {"Model", Head::usual},
});

}  // namespace

const ModelConfig::Value* Config::find(std::string_view key) const {
  const auto& values = config_.values;
  const auto found = prefix_.empty() ? values.find(key) : values.find(prefix_ + std::string{key});
  return found == values.end() ? nullptr : &found->second;
}

template <class T>
const T* Config::get(std::string_view key, std::string_view expected) const {
  const ModelConfig::Value* value = find(key);
  if (value == nullptr || std::holds_alternative<std::monostate>(*value)) return nullptr;
  if (const T* typed = std::get_if<T>(value)) return typed;
  // An empty list has no type of its own.
  const auto* numbers = std::get_if<std::vector<double>>(value);
  const auto* words = std::get_if<std::vector<std::string>>(value);
  if constexpr (std::is_same_v<T, std::vector<double>> ||
                std::is_same_v<T, std::vector<std::string>>) {
    static const T no_items;
    if ((numbers != nullptr && numbers->empty()) || (words != nullptr && words->empty()))
      return &no_items;
  }
  refuse(key, fmt::format("this is not {}", expected),
         fmt::format("give {}, or leave the key out for the model type's default", expected));
}

void Config::refuse(std::string_view key, const std::string& problem,
                    const std::string& fix) const {
  throw InputError(fmt::format("model.{}{}", prefix_, key), problem, fix);
}

double Config::checked(std::string_view key, double value, double least, double most) const {
  if (value >= least && value <= most && value == std::floor(value)) return value;
  refuse(key, fmt::format("a model can't be built with {}", value),
         fmt::format("give a whole number from {:.0f} to {:.0f}", least, most));
}

double Config::assume(std::string_view key, double value) const {
  std::string name = prefix_ + std::string{key};
  if (assumed_ != nullptr && std::ranges::count(*assumed_, name, &AssumedSize::key) == 0) {
    assumed_->push_back({std::move(name), value});
  }
  return value;
}

Config Config::nested(std::string_view key) const {
  return Config{config_, assumed_, fmt::format("{}{}.", prefix_, key)};
}

bool Config::empty() const {
  const auto first = config_.values.lower_bound(prefix_);
  return first == config_.values.end() || !first->first.starts_with(prefix_);
}

bool Config::has(std::string_view key) const { return find(key) != nullptr && !is_null(key); }

bool Config::is_null(std::string_view key) const {
  const ModelConfig::Value* value = find(key);
  return value != nullptr && std::holds_alternative<std::monostate>(*value);
}

std::string_view Config::first_of(std::initializer_list<std::string_view> keys) const {
  const auto* used = std::ranges::find_if(keys, [&](std::string_view key) { return has(key); });
  return used == keys.end() ? *keys.begin() : *used;
}

double Config::size(std::string_view key, double absent) const {
  const auto* value = get<double>(key, "a whole number");
  return value == nullptr ? assume(key, absent) : checked(key, *value, 1, largest_size);
}

double Config::size_or_zero(std::string_view key, double absent) const {
  const auto* value = get<double>(key, "a whole number");
  if (value != nullptr) return checked(key, *value, 0, largest_size);
  return is_null(key) ? 0 : absent;
}

int Config::layers(std::string_view key, int absent) const {
  const auto* value = get<double>(key, "a whole number");
  return static_cast<int>(value == nullptr ? assume(key, absent)
                                           : checked(key, *value, 1, most_layers));
}

double Config::divisor(std::string_view key, double absent, double whole,
                       std::string_view whole_name) const {
  const double value = size(key, absent);
  if (std::fmod(whole, value) == 0) return value;
  refuse(key,
         fmt::format("{}{} doesn't divide {}, which is {}", has(key) ? "" : "the default of ",
                     value, whole_name, whole),
         fmt::format("set {} to a divisor of {}", key, whole));
}

double Config::number(std::string_view key, double absent) const {
  const auto* value = get<double>(key, "a number");
  return value == nullptr ? absent : *value;
}

double Config::share(std::string_view key, double absent) const {
  const double value = number(key, absent);
  if (value >= 0 && value <= 1) return value;
  refuse(key, fmt::format("{} is not a share", value), "give a number from 0 to 1");
}

bool Config::flag(std::string_view key, bool absent) const {
  const auto* value = get<bool>(key, "true or false");
  return value == nullptr ? absent : *value;
}

std::string_view Config::text(std::string_view key, std::string_view absent) const {
  const auto* value = get<std::string>(key, "a name");
  return value == nullptr ? absent : *value;
}

std::vector<double> Config::sizes(std::string_view key, std::vector<double> absent,
                                  double least) const {
  const auto* values = get<std::vector<double>>(key, "a list of whole numbers");
  if (values == nullptr) return absent;
  absent.clear();
  for (const double value : *values) absent.push_back(checked(key, value, least, largest_size));
  return absent;
}

std::vector<std::string> Config::texts(std::string_view key) const {
  const ModelConfig::Value* value = find(key);
  if (const auto* one = std::get_if<std::string>(value)) return {*one};
  const auto* values = get<std::vector<std::string>>(key, "a list of names");
  return values == nullptr ? std::vector<std::string>{} : *values;
}

Activation Config::activation(std::string_view key, Activation absent) const {
  if (!has(key)) return absent;
  const std::string_view name = text(key, {});
  for (const auto& [known, activation] : activations) {
    if (known == name) return activation;
  }
  std::vector<std::string_view> names;
  names.reserve(activations.size());
  for (const auto& entry : activations) names.push_back(entry.first);
  refuse(key, fmt::format("unknown activation \"{}\"", name),
         fmt::format("use the nearest of: {}", fmt::join(names, ", ")));
}

Head Config::head(std::initializer_list<Head> offered) const {
  const std::vector<std::string> classes = texts("architectures");
  if (classes.empty()) return *offered.begin();
  std::vector<std::string_view> endings;
  for (const auto& [ending, head] : class_endings) {
    if (head != Head::usual && std::ranges::find(offered, head) == offered.end()) continue;
    if (classes.front().ends_with(ending)) return head == Head::usual ? *offered.begin() : head;
    endings.push_back(ending);
  }
  refuse("architectures",
         fmt::format("the head of \"{}\" is not modelled for this model type", classes.front()),
         fmt::format("use a class whose name ends in one of: {}", fmt::join(endings, ", ")));
}

}  // namespace stepsim::workload
