#include "formats/captured/reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>
#include <type_traits>

#include "core/captured_model.hpp"
#include "formats/field.hpp"
#include "formats/json.hpp"

namespace stepsim::formats {
namespace {

constexpr int captured_format = 1;
constexpr double most_captured_layers = 10'000;
constexpr double most_captured_calls = 1'000'000;
constexpr double largest_captured_tensor = 1e15;
constexpr std::size_t most_captured_dimensions = 64;

/// A value of the file, under its key.
class CapturedPart {
 public:
  CapturedPart(const Node& node, std::string key) : node_(&node), key_(std::move(key)) {}

  [[noreturn]] void refuse(std::string problem) const {
    field().refuse(std::move(problem), "capture the model again, and leave the file as it is");
  }

  [[nodiscard]] std::optional<CapturedPart> find(std::string_view name) const {
    const Node* const member = as_map().find(name);
    if (member == nullptr || member->is_null()) return std::nullopt;
    return CapturedPart{*member, (key_ + '.').append(name)};
  }
  [[nodiscard]] CapturedPart at(std::string_view name) const {
    std::optional<CapturedPart> member = find(name);
    if (!member) refuse(fmt::format("has no \"{}\"", name));
    return *std::move(member);
  }

  /// The items of a list, each through `read`. An absent list is empty.
  template <class Read>
  [[nodiscard]] auto list(std::string_view name, Read read) const {
    std::vector<std::invoke_result_t<Read, const CapturedPart&>> items;
    std::optional<CapturedPart> member = find(name);
    if (!member) return items;
    const Node::List* const nodes = member->node_->list();
    if (nodes == nullptr) member->refuse("is a list, not " + member->node_->description());
    items.reserve(nodes->size());
    for (const Node& item : *nodes) {
      member->node_ = &item;
      items.push_back(read(*member));
    }
    return items;
  }

  [[nodiscard]] const Node& as_map() const {
    if (!node_->map()) refuse("holds keys, not " + node_->description());
    return *node_;
  }
  [[nodiscard]] Field field(Limits limits = {}) const { return {*node_, key_, limits}; }
  [[nodiscard]] bool flag(std::string_view name, bool absent = false) const {
    const std::optional<CapturedPart> member = find(name);
    return member ? member->field().boolean() : absent;
  }
  [[nodiscard]] int whole(std::string_view name, int absent, Limits limits) const {
    const std::optional<CapturedPart> member = find(name);
    return member ? member->field(limits).whole_number() : absent;
  }
  [[nodiscard]] int place_among(std::size_t count) const {
    const int place = field().whole_number();
    if (static_cast<std::size_t>(place) >= count)
      refuse(fmt::format("points at number {} of {}, counting from 0", place, count));
    return place;
  }
  [[nodiscard]] captured::Amount amount(double most = 1e18) const {
    const Field both = field({0, most});
    const std::span<const Node> sizes = both.items();
    if (sizes.size() > 2) refuse("is one number, or one for each of the two batches");
    return {both.with(sizes.front()).number(), both.with(sizes.back()).number()};
  }

 private:
  const Node* node_;
  std::string key_;
};

/// `tensors` is how many its layer has, and so the most storages and gradients.
captured::Tensor captured_tensor(const CapturedPart& part, std::size_t tensors) {
  static constexpr auto types =
      std::to_array<std::string_view>({"model", "fp32", "fp16", "int64", "int32", "bool"});
  captured::Tensor tensor;
  tensor.shape = part.list("shape", [](const CapturedPart& size) { return size.amount(); });
  double elements = 1;
  for (const captured::Amount& size : tensor.shape) elements *= std::max({1.0, size[0], size[1]});
  if (tensor.shape.size() > most_captured_dimensions || elements > largest_captured_tensor)
    part.refuse("a tensor has over 64 dimensions or 1e15 elements");
  tensor.broadcast = part.list("broadcast", [&](const CapturedPart& dimension) {
    return dimension.place_among(tensor.shape.size());
  });
  if (const auto type = part.find("type"))
    tensor.type = static_cast<captured::Type>(type->field().choice(types));
  if (const auto storage = part.find("storage")) tensor.storage = storage->place_among(tensors);
  if (const auto gradient = part.find("gradient")) tensor.gradient = gradient->place_among(tensors);
  tensor.strided = part.flag("strided");
  return tensor;
}

captured::Call captured_call(const CapturedPart& part, std::size_t tensors) {
  const auto place = [&](const CapturedPart& item) { return item.place_among(tensors); };
  captured::Call call{.name = part.at("name").field().name(),
                      .inputs = part.list("inputs", place),
                      .outputs = part.list("outputs", place),
                      .pointwise = part.flag("pointwise")};
  if (const auto arguments = part.find("arguments")) {
    for (const auto& member : *arguments->as_map().map())
      call.arguments.emplace(member.first, arguments->at(member.first).amount());
  }
  return call;
}

captured::Operator captured_operator(const CapturedPart& part, std::size_t tensors) {
  const auto gradient = [&](const CapturedPart& item) {
    return captured::Gradient{item.at("of").place_among(tensors),
                              item.at("tensor").place_among(tensors)};
  };
  captured::Operator result;
  if (part.find("name")) result.forward = captured_call(part, tensors);
  if (const auto count = part.find("count")) result.count = count->amount(1e6);
  result.module_calls = part.whole("module_calls", 0, {0, 1000});
  result.receives = part.list("receives", gradient);
  result.backward =
      part.list("backward", [&](const CapturedPart& item) { return captured_call(item, tensors); });
  result.passes = part.list("passes", gradient);
  return result;
}

captured::Layer captured_layer(const CapturedPart& part) {
  const std::size_t tensors = part.list("tensors", [](const CapturedPart&) { return 0; }).size();
  const auto shared = [&](const CapturedPart& item) {
    return captured::Shared{item.at("tensor").place_among(tensors),
                            item.at("number").field().whole_number()};
  };
  captured::Layer layer{.name = part.at("name").field().name(),
                        .is_block = part.flag("block"),
                        .repeat = part.whole("repeat", 1, {1, most_captured_layers})};
  if (layer.repeat > 1 && !layer.is_block) part.at("repeat").refuse("only a block repeats");
  layer.tensors = part.list(
      "tensors", [&](const CapturedPart& item) { return captured_tensor(item, tensors); });
  for (const captured::Tensor& tensor : layer.tensors) {
    layer.storages = std::max(layer.storages, tensor.storage + 1);
    layer.gradients = std::max(layer.gradients, tensor.gradient.value_or(-1) + 1);
  }
  layer.weights = part.list("weights", [&](const CapturedPart& item) {
    return captured::Weight{item.at("module").field().name(),
                            item.at("tensor").place_among(tensors), item.flag("trained", true),
                            item.flag("tied")};
  });
  if (const auto input = part.find("input")) layer.input = input->place_among(tensors);
  if (const auto output = part.find("output")) layer.output = output->place_among(tensors);
  layer.borrowed = part.list("borrowed", shared);
  layer.lent = part.list("lent", shared);
  layer.operators = part.list(
      "operators", [&](const CapturedPart& item) { return captured_operator(item, tensors); });
  return layer;
}

void check_captured_format(const CapturedPart& file) {
  const CapturedPart format = file.at("format");
  const int version = format.field({1, 1e6}).whole_number();
  if (version == captured_format) return;
  format.field().refuse(
      fmt::format("this is format {} of a captured model, and this stepsim reads format {}",
                  version, captured_format),
      "upgrade stepsim, or capture the model again with this version");
}

void check_captured_extent(const CapturedPart& part, const std::vector<captured::Layer>& layers) {
  if (layers.empty() || layers.front().is_block || layers.back().is_block)
    part.refuse("a model begins and ends with a layer that is no block");
  double count = 0;
  double calls = 0;
  for (const captured::Layer& layer : layers) {
    count += layer.repeat;
    for (const captured::Operator& each : layer.operators)
      calls += layer.repeat * (1.0 + static_cast<double>(each.backward.size()));
  }
  if (count <= most_captured_layers && calls <= most_captured_calls) return;
  part.field().refuse(
      fmt::format("{:.0f} layers with {:.0f} operators are over the limits of {:.0f} and {:.0f}",
                  count, calls, most_captured_layers, most_captured_calls),
      "capture a shallower model, or shorter inputs where it loops over them");
}

}  // namespace

bool is_captured(const Node& config) {
  const Node* const type = config.find("model_type");
  return type != nullptr && type->text() && squashed(*type->text()) == "captured";
}

ModelConfig read_captured(const Node& file) {
  const CapturedPart part{file, "model"};
  check_captured_format(part);
  CapturedModel model;
  model.batches = part.at("batches").amount(1e9);
  if (model.batches[0] < 1 || model.batches[0] >= model.batches[1])
    part.at("batches").refuse("are two batch sizes, the smaller first");
  model.seq_len = part.whole("seq_len", 0, {1, 1e8});
  model.image_size = part.whole("image_size", 0, {1, 1e8});
  model.inputs =
      part.list("inputs", [](const CapturedPart& item) { return captured_tensor(item, 1); });
  model.layers = part.list("layers", captured_layer);
  check_captured_extent(part.at("layers"), model.layers);
  model.notes = part.list("notes", [](const CapturedPart& item) { return item.field().name(); });
  model.json = json_text(file, Layout::one_line);
  return {.name = part.at("name").field().name(),
          .values = {{"model_type", std::string{"captured"}}},
          .captured = std::make_shared<const CapturedModel>(std::move(model))};
}

}  // namespace stepsim::formats
