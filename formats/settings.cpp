#include "formats/settings.hpp"

#include <type_traits>

#include "core/words.hpp"
#include "formats/field.hpp"
#include "formats/gpu.hpp"
#include "formats/quantity.hpp"

namespace stepsim::formats {
namespace {

void read(const Field& field, bool& value) { value = field.boolean(); }
void read(const Field& field, int& value) { value = field.whole_number(); }
void read(const Field& field, double& value) { value = field.number(); }

template <class Enum>
requires std::is_enum_v<Enum>
void read(const Field& field, Enum& value) { value = field.choice<Enum>(); }

void read(const Field& field, std::vector<Gpu>& gpus) {
  for (const Node& item : field.items()) gpus.push_back(read_gpu(field.with(item)));
}

void read(const Field& field, std::vector<std::string>& modules) {
  for (const Node& item : field.items()) {
    for (std::string& name : split(field.with(item).name(), ", ")) {
      const bool all = squashed(name) == "alllinear" || squashed(name) == "all";
      modules.push_back(all ? "all-linear" : std::move(name));
    }
  }
  if (modules.empty()) field.refuse("names no module", "write all-linear, or [q_proj, v_proj]");
}

void read(const Field& field, std::vector<PcieSlot>& slots) {
  for (const Node& item : field.items()) {
    std::string text = item.text() ? lower_case(joined(split(*item.text(), " -_"), "")) : "";
    for (const std::string_view noise : {"pcie", "gen", ".0"}) {
      if (const std::size_t at = text.find(noise); at != std::string::npos)
        text.erase(at, noise.size());
    }
    const std::size_t before = slots.size();
    for (int generation = 1; generation <= 6; ++generation) {
      for (int lanes = 1; lanes <= 16; lanes *= 2) {
        if (text == std::to_string(generation) + 'x' + std::to_string(lanes))
          slots.push_back({generation, lanes});
      }
    }
    if (slots.size() == before) {
      field.with(item).refuse(
          item.description() + " is not a PCIe slot",
          "write its generation (1 to 6) and lanes (1, 2, 4, 8 or 16), as in 4.0x16");
    }
  }
}

void read(const Field& field, Nvlink& nvlink) {
  if (!field.node.list()) {
    const std::string word =
        squashed(field.node.text() ? *field.node.text() : field.node.description());
    if (word == "yes" || word == "true" || word == "on") {
      field.refuse(
          "does not say how the GPUs are joined",
          "write pairs for a bridge between two cards, or switch or mesh for an SXM board");
    }
    nvlink.kind = field.choice<NvlinkKind>();
    return;
  }
  for (const Node& pair : *field.node.list()) {
    if (!pair.list() || pair.list()->size() != 2) {
      field.with(pair).refuse("a bridge joins two GPUs",
                              "write a list of pairs, as in [[0,1],[2,3]]");
    }
    nvlink.kind = NvlinkKind::pairs;
    const int first = field.with(pair.list()->front()).whole_number();
    nvlink.bridges.emplace_back(first, field.with(pair.list()->back()).whole_number());
  }
}

void read(const Field& field, Checkpointing& value) {
  const Node& node = field.node;
  if (node.boolean()) {
    value = {*node.boolean() ? 1.0 : 0.0};
  } else if (node.number() || (node.text() && parse_number(*node.text()))) {
    value = {Field{node, field.key, {0, 1}}.number()};
  } else {
    const std::size_t index = field.choice(spell("none", "full", "selective"));
    value = {index == 0 ? 0.0 : 1.0, index == 2};
  }
}

Node one_or_list(Node::List items) {
  return items.size() == 1 ? items.front() : Node(std::move(items));
}

template <class T>
Node node_of(const Key& key, const T& value) {
  if constexpr (std::is_arithmetic_v<T>) {
    return value;
  } else {
    return key.value_text();
  }
}

Node node_of(const Key&, const std::vector<Gpu>& gpus) {
  Node::List items;
  for (const Gpu& gpu : gpus) items.push_back(gpu_node(gpu));
  return one_or_list(std::move(items));
}

Node node_of(const Key& key, const std::vector<PcieSlot>&) {
  const std::vector<std::string> slots = split(key.value_text(), "[,]");
  return one_or_list({slots.begin(), slots.end()});
}

Node node_of(const Key&, const std::vector<std::string>& modules) {
  if (modules.size() == 1 && modules.front() == "all-linear") return modules.front();
  return Node::List(modules.begin(), modules.end());
}

Node node_of(const Key& key, const Nvlink& nvlink) {
  if (nvlink.bridges.empty()) return key.value_text();
  Node::List pairs;
  for (const auto& [first, second] : nvlink.bridges) pairs.emplace_back(Node::List{first, second});
  return pairs;
}

Node node_of(const Key& key, const Checkpointing& value) {
  const bool partial = !value.selective && value.share_of_layers > 0 && value.share_of_layers < 1;
  return partial ? Node(value.share_of_layers) : Node(key.value_text());
}

}  // namespace

void read_setting(const Key& key, const Node& value) {
  const Field field{value, key.name, key.limits};
  std::visit(
      [&]<class T>(Setting<T>* setting) {
        T parsed{};
        read(field, parsed);
        *setting = std::move(parsed);
      },
      key.setting);
}

Node setting_node(const Key& key) {
  return std::visit([&](const auto* setting) { return node_of(key, **setting); }, key.setting);
}

}  // namespace stepsim::formats
