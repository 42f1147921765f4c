#include "formats/gpu.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <type_traits>
#include <variant>

#include "core/quantity_text.hpp"
#include "core/words.hpp"
#include "formats/catalog.hpp"
#include "formats/quantity.hpp"

namespace stepsim::formats {
namespace {

template <class... T>
using MemberOf = std::variant<T Gpu::*...>;

struct Column {
  std::string_view name;
  MemberOf<std::string, int, Architecture, Market, MemoryKind, NvlinkKind, Watts, Bytes,
           BytesPerSecond, FlopsPerSecond>
      member;
  bool required = false;
  Limits limits;
};

constexpr auto gpu_columns = std::to_array<Column>({
    {"name", &Gpu::name},
    {"architecture", &Gpu::architecture, true},
    {"market", &Gpu::market, true},
    {"sms", &Gpu::sms, true, {1, 1e4}},
    {"power", &Gpu::power, true, {10, 1e4}},
    {"memory", &Gpu::memory, true, {1e6, 1e15}},
    {"memory_kind", &Gpu::memory_kind, true},
    {"memory_speed", &Gpu::memory_speed, true, {1e6, 1e18}},
    {"l2_cache", &Gpu::l2_cache, true},
    {"fp32", &Gpu::fp32, true, {1e9, 1e18}},
    {"tf32", &Gpu::tf32},
    {"fp16", &Gpu::fp16},
    {"fp8", &Gpu::fp8},
    {"measured_fp16", &Gpu::measured_fp16},
    {"measured_memory_speed", &Gpu::measured_memory_speed},
    {"pcie_generation", &Gpu::pcie_generation, true, {1, 6}},
    {"coherent_host_link", &Gpu::coherent_host_link},
    {"nvlink", &Gpu::nvlink},
    {"nvlink_speed", &Gpu::nvlink_speed},
});

void set_column(Gpu& gpu, const std::string& name, const Node& value) {
  const std::string key = "cluster.gpu." + name;
  const auto column = std::ranges::find(gpu_columns, name, &Column::name);
  if (column == gpu_columns.end()) {
    std::vector<std::string_view> known{"like"};
    for (const Column& other : gpu_columns) known.push_back(other.name);
    Field{value, key}.refuse("is not a key of a GPU",
                             suggestion(name, known, "the keys are " + joined(known, ", ")));
  }
  const Field field{value, key, column->limits};
  std::visit(
      [&]<class T>(T Gpu::*member) {
        if constexpr (std::is_same_v<T, std::string>) {
          gpu.*member = field.name();
        } else if constexpr (std::is_same_v<T, int>) {
          gpu.*member = field.whole_number();
        } else if constexpr (std::is_enum_v<T>) {
          gpu.*member = field.choice<T>();
        } else {
          read(field, gpu.*member);
        }
      },
      column->member);
}

Gpu from_row(const Catalog::Row& row) {
  Gpu gpu{.name = row.name};
  for (const auto& [name, value] : *row.value.map()) {
    if (name != "aliases") set_column(gpu, name, value);
  }
  return gpu;
}

const Catalog::Row& row_named(const Field& field) {
  const Catalog& catalog = gpu_catalog();
  const std::string typed = field.name();
  if (const Catalog::Row* row = catalog.find(typed)) return *row;
  // Its words in another order, or only some of them. "ada" alone is no name.
  const std::vector<std::string_view> candidates = catalog.candidates(typed);
  if (candidates.size() == 1 && typed.find_first_of("0123456789") != std::string::npos) {
    return *catalog.find(candidates.front());
  }
  catalog.refuse(field, "; or describe yours, as in {like: rtx-4090, memory: 48GiB}");
}

}  // namespace

Gpu read_gpu(const Field& field) {
  if (!field.node.map()) return from_row(row_named(field));

  Node::Map changes;
  const Node* like = nullptr;
  for (const auto& [name, value] : *field.node.map()) {
    const std::string key = plain_key(name);
    if (key == "like") like = &value;
    if (key != "like" && key != "aliases") changes.emplace_back(key, value);
  }
  if (like) return edited(from_row(row_named({*like, "cluster.gpu.like"})), changes);

  Gpu gpu = edited({.name = "GPU"}, changes);
  std::vector<std::string_view> missing;
  for (const Column& column : gpu_columns) {
    const bool needed =
        column.required || (column.name == "fp16" && gpu.architecture != Architecture::pascal);
    if (needed && std::ranges::count(changes, column.name, &Node::Map::value_type::first) == 0)
      missing.push_back(column.name);
  }
  if (!missing.empty()) {
    field.refuse("a GPU of your own lacks " + joined(missing, ", "),
                 "add them, or start from a known GPU with \"like: rtx-4090\"");
  }
  return gpu;
}

Gpu edited(Gpu gpu, const Node::Map& changes) {
  if (changes.empty()) return gpu;
  const Gpu old = gpu;
  const auto stated = [&](std::string_view name) {
    return std::ranges::count(changes, name, &Node::Map::value_type::first) > 0;
  };
  gpu.name = "custom " + gpu.name;
  for (const auto& [name, value] : changes) set_column(gpu, name, value);

  // What was measured on the old GPU carries over as a share of the peak.
  if (stated("fp16") && !stated("measured_fp16") && old.fp16.value() > 0) {
    gpu.measured_fp16 *= gpu.fp16 / old.fp16;
  }
  if (stated("memory_speed") && !stated("measured_memory_speed") && old.memory_speed.value() > 0) {
    gpu.measured_memory_speed *= gpu.memory_speed / old.memory_speed;
  }
  if (gpu.nvlink != NvlinkKind::none && gpu.nvlink_speed.value() == 0) {
    Field{changes.front().second, "cluster.gpu.nvlink_speed"}.refuse(
        "is needed for a GPU with NVLink", "give the rate of all its links together, each way");
  }
  return gpu;
}

std::string note_on_gpu_name(const Field& field) {
  if (field.node.map()) return {};
  const std::string typed = field.name();
  const std::string& taken = row_named(field).name;
  if (typed == taken) return {};
  std::vector<std::string_view> others = gpu_catalog().candidates(typed);
  std::erase(others, taken);
  if (others.empty()) return {};
  return fmt::format("{} is taken to be {}, not {}.", quote(typed), taken, joined(others, " or "));
}

Node::Map gpu_row(const Gpu& gpu) {
  Node::Map row;
  for (const Column& column : gpu_columns) {
    std::visit(
        [&]<class T>(T Gpu::*member) {
          if constexpr (std::is_enum_v<T>) {
            row.emplace_back(column.name, name_of(gpu.*member));
          } else if constexpr (std::is_constructible_v<Node, T>) {
            row.emplace_back(column.name, gpu.*member);
          } else if (column.required || (gpu.*member).value() > 0) {
            row.emplace_back(column.name, exact_text(gpu.*member));
          }
        },
        column.member);
  }
  return row;
}

Node gpu_node(const Gpu& gpu) {
  const Catalog::Row* row = gpu_catalog().find(gpu.name);
  return row && from_row(*row) == gpu ? Node(gpu.name) : Node(gpu_row(gpu));
}

}  // namespace stepsim::formats
