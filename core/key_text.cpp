// How the value and the type of each kind of setting are put into words.

#include <fmt/format.h>

#include <span>
#include <type_traits>

#include "core/keys.hpp"
#include "core/names.hpp"
#include "core/quantity_text.hpp"
#include "core/words.hpp"

namespace stepsim {
namespace {

template <class T>
concept Enum = std::is_enum_v<T>;

std::string written(bool value) { return value ? "true" : "false"; }
std::string written(int value) { return std::to_string(value); }
std::string written(double value) { return fmt::format("{}", value); }
std::string written(Enum auto value) { return std::string(name_of(value)); }
std::string written(const std::string& text) { return text; }
std::string written(const Gpu& gpu) { return gpu.name; }
std::string written(PcieSlot slot) { return fmt::format("{}.0x{}", slot.generation, slot.lanes); }
std::string written(std::pair<int, int> pair) {
  return fmt::format("[{},{}]", pair.first, pair.second);
}

template <class Unit>
std::string written(Quantity<Unit> value) {
  return exact_text(value);
}

std::string written(Checkpointing value) {
  if (value.selective) return "selective";
  if (value.share_of_layers == 0) return "none";
  return value.share_of_layers == 1 ? "full" : written(value.share_of_layers);
}

template <class T>
std::string written_list(const std::vector<T>& values) {
  std::vector<std::string> texts;
  texts.reserve(values.size());
  for (const T& value : values) texts.push_back(written(value));
  return "[" + joined(texts, ",") + "]";
}

template <class T>
std::string written(const std::vector<T>& values) {
  return values.size() == 1 ? written(values.front()) : written_list(values);
}

std::string written(const Nvlink& nvlink) {
  return nvlink.bridges.empty() ? written(nvlink.kind) : written_list(nvlink.bridges);
}

std::string described(Setting<bool>*) { return "true, false"; }
std::string described(Setting<int>*) { return "whole number"; }
std::string described(Setting<double>*) { return "number"; }
std::string described(Setting<Seconds>*) { return "time"; }
std::string described(Setting<Bytes>*) { return "size"; }
std::string described(Setting<BytesPerSecond>*) { return "rate"; }
std::string described(Setting<Watts>*) { return "power"; }
std::string described(Setting<std::vector<Gpu>>*) { return "GPU"; }
std::string described(Setting<std::vector<PcieSlot>>*) { return "3.0x16, 4.0x8, ..."; }
std::string described(Setting<std::vector<std::string>>*) { return "names"; }
std::string described(Setting<Checkpointing>*) {
  return "none, full, selective, or a share of the layers";
}
std::string described(Setting<Nvlink>*) {
  return joined(names<NvlinkKind>, ", ") + ", or bridged pairs as [[0,1],[2,3]]";
}

template <Enum T>
std::string described(Setting<T>*) {
  return joined(names<T>, ", ");
}

}  // namespace

bool Key::has_value() const {
  return std::visit([](const auto* held) { return held->has_value(); }, setting);
}

bool Key::assumed() const {
  return std::visit([](const auto* held) { return held->assumed(); }, setting);
}

std::string Key::value_text() const {
  // Networks are sold in bits, and everything else in bytes.
  const auto* const* rate = std::get_if<Setting<BytesPerSecond>*>(&setting);
  if (rate && name.starts_with("cluster.network.")) return exact_bits_text(***rate);
  return std::visit([](const auto* held) { return written(**held); }, setting);
}

std::string Key::type_text() const {
  return std::visit([](auto* held) { return described(held); }, setting);
}

}  // namespace stepsim
