#include "formats/layouts/layout.hpp"

#include <algorithm>

#include "core/stages.hpp"

namespace stepsim::formats {
namespace {

template <class T>
const T* config_value(const ModelConfig& config, std::string_view key) {
  const auto found = config.values.find(key);
  return found == config.values.end() ? nullptr : std::get_if<T>(&found->second);
}

}  // namespace

int JobLayout::virtual_stages() const {
  return degrees().stages > 1 ? training.virtual_stages.value_or(1) : 1;
}

int JobLayout::data_ranks() const {
  return std::max(1, static_cast<int>(gpus / degrees().gpus_per_rank()));
}

double JobLayout::global_batch() const {
  return 1.0 * *training.micro_batch * *training.grad_accum * data_ranks();
}

std::vector<int> JobLayout::chunks() const {
  const int stages = degrees().stages;
  if (stages == 1 || layers == 0 || virtual_stages() > most_pipeline_parts / stages) return {};
  return layers_by_chunk(training, layers);
}

double config_number(const ModelConfig& config, std::initializer_list<std::string_view> keys,
                     double absent) {
  for (const std::string_view key : keys) {
    if (const double* number = config_value<double>(config, key)) return *number;
  }
  return absent;
}

bool config_flag(const ModelConfig& config, std::string_view key, bool absent) {
  const bool* const flag = config_value<bool>(config, key);
  return flag ? *flag : absent;
}

std::string config_text(const ModelConfig& config, std::string_view key) {
  const std::string* const text = config_value<std::string>(config, key);
  return text ? *text : "";
}

}  // namespace stepsim::formats
