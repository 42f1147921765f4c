#include "workload/captured/scope.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/reversed.hpp"
#include "workload/nn/elementwise.hpp"

namespace stepsim::workload {

double at_batch(const CapturedModel& model, const captured::Amount& amount, double batch) {
  const auto [first, second] = amount;
  const auto [small, large] = model.batches;
  if (first == second) return first;
  // A size that falls, or that would be negative at a batch of one, came from the data.
  const double slope = std::max(0.0, (second - first) / (large - small));
  return std::max({second + slope * (batch - large), first * std::min(1.0, batch / small), 0.0});
}

Scope::Scope(Tape& tape, const CapturedModel& model, const captured::Layer& layer)
    : tape_(tape),
      model_(model),
      layer_(layer),
      storages_(layer.storages),
      gradients_(layer.gradients, none),
      is_weight_(layer.storages),
      weight_casts_(layer.storages) {}

double Scope::amount(const captured::Amount& sizes) const {
  return at_batch(model_, sizes, tape_.recipe().batch);
}

double Scope::argument(const captured::Call& call, std::string_view name, double absent) const {
  const auto found = call.arguments.find(name);
  return found == call.arguments.end() ? absent : amount(found->second);
}

double Scope::size(int place, int dimension) const {
  const std::vector<captured::Amount>& sizes = recorded(place).shape;
  const int rank = static_cast<int>(sizes.size());
  if (dimension < 0) dimension += rank;
  return dimension < 0 || dimension >= rank ? 1 : amount(sizes[dimension]);
}

double Scope::elements(int place) const {
  double product = 1;
  for (const captured::Amount& each : recorded(place).shape) product *= amount(each);
  return product;
}

Shape Scope::shape(const captured::Tensor& tensor) const {
  double product = 1;
  for (int dimension = 0; dimension < static_cast<int>(tensor.shape.size()); ++dimension) {
    if (std::ranges::count(tensor.broadcast, dimension) == 0)
      product *= amount(tensor.shape[dimension]);
  }
  switch (tensor.type) {
    case captured::Type::model:
      return {product, 1, tape_.recipe().weights};
    case captured::Type::fp16:
      return {product, 1, DType::half};
    case captured::Type::int64:
      return {product, 1, DType::int64};
    case captured::Type::boolean:
      return {product, 1, DType::boolean};
    default:
      return {product, 1, DType::fp32};
  }
}

Shape Scope::result(const captured::Call& call, int place, bool of_first_input) {
  const captured::Tensor& output = recorded(place);
  if (!is_float(output.type)) return shape(output);
  // As in PyTorch, a tensor without dimensions promotes no other.
  const bool any_sized = std::ranges::any_of(call.inputs, [&](int input) {
    return is_float(recorded(input).type) && !recorded(input).shape.empty();
  });
  std::optional<DType> promoted;
  bool follows = false;
  for (const int input : call.inputs) {
    const captured::Tensor& tensor = recorded(input);
    if (!is_float(tensor.type) || (any_sized && tensor.shape.empty())) continue;
    follows |= tensor.type == output.type;
    if (promoted != DType::fp32) promoted = get(input).type;
    if (of_first_input) break;
  }
  return follows ? shape(output).as(promoted.value_or(DType::fp32)) : shape(output);
}

Tensor Scope::whole(int place) {
  const captured::Tensor& tensor = recorded(place);
  Tensor& storage = storages_[tensor.storage];
  if (!storage.exists()) storage = tape_.constant(shape(tensor));
  return {Shape{storage}, storage.buffer, tensor.gradient ? gradients_[*tensor.gradient] : none};
}

Tensor Scope::get(int place) {
  const captured::Tensor& tensor = recorded(place);
  Tensor view = whole(place).resized(shape(tensor).rows, 1);
  view.contiguous = !tensor.strided;
  return view;
}

bool Scope::is_written(int place) const { return storages_[recorded(place).storage].exists(); }

void Scope::set_storage(int place, const Tensor& tensor) {
  storages_[recorded(place).storage] = tensor;
}

void Scope::set_gradient(int place, const Tensor& tensor) {
  if (const auto number = recorded(place).gradient) gradients_[*number] = tensor.gradient;
}

void Scope::set(int place, const Tensor& tensor) {
  set_storage(place, tensor);
  set_gradient(place, tensor);
}

void Scope::begin_casts(std::span<const int> places, DType type) {
  // All are read first, since two may be views of one storage.
  std::vector<std::pair<int, Tensor>> sources;
  for (const int place : places) {
    if (is_float(recorded(place).type) && get(place).type != type)
      sources.emplace_back(place, get(place));
  }
  for (const auto& [place, source] : sources) {
    const int storage = recorded(place).storage;
    Tensor& earlier = weight_casts_[storage];
    const bool cached = is_weight_[storage] && Shape{earlier} == source.as(type);
    const Tensor copy = cached ? earlier : cast(tape_, source, type);
    if (is_weight_[storage]) earlier = copy;
    replaced_.push_back({place, storages_[storage], whole(place).gradient});
    set(place, copy);
  }
}

void Scope::end_casts() {
  for (Replaced& each : reversed(replaced_)) {
    each.storage.gradient = each.gradient;
    set(each.place, each.storage);
  }
  replaced_.clear();
}

}  // namespace stepsim::workload
