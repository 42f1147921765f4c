#pragma once

#include <array>
#include <cstddef>
#include <string_view>
#include <type_traits>

#include "core/result.hpp"
#include "core/scenario.hpp"

namespace stepsim {

template <class... Text>
constexpr auto spell(Text... names) {
  return std::array<std::string_view, sizeof...(Text)>{names...};
}

/// How each value of an enum is written in files, flags and messages, in the enum's order.
template <class Enum>
inline constexpr auto names = nullptr;

template <>
inline constexpr auto names<Architecture> = spell("pascal", "volta", "turing", "ampere", "ada",
                                                  "hopper", "blackwell");
template <>
inline constexpr auto names<Market> = spell("geforce", "workstation", "datacenter");
template <>
inline constexpr auto names<MemoryKind> = spell("gddr", "gddr-ecc", "hbm");
template <>
inline constexpr auto names<NvlinkKind> = spell("none", "pairs", "mesh", "switch");
template <>
inline constexpr auto names<NetworkKind> = spell("ethernet", "roce", "infiniband", "efa");

template <>
inline constexpr auto names<Framework> = spell("pytorch", "hf-trainer", "lightning", "composer",
                                               "torchtitan", "torchtune", "megatron", "nanotron",
                                               "fused");
template <>
inline constexpr auto names<Strategy> = spell("single", "dp", "ddp", "zero0", "zero1", "zero2",
                                              "zero3", "fsdp", "fsdp-grad-op", "hsdp",
                                              "layer-split");
template <>
inline constexpr auto names<Objective> = spell("supervised", "dpo");
template <>
inline constexpr auto names<OffloadTarget> = spell("none", "cpu", "nvme");
template <>
inline constexpr auto names<Precision> = spell("fp32", "tf32", "fp16-amp", "bf16-amp", "fp16",
                                               "bf16", "pure-bf16", "pure-fp16", "fp8");
template <>
inline constexpr auto names<Attention> = spell("eager", "sdpa", "flash1", "flash2", "flash3",
                                               "cudnn");
template <>
inline constexpr auto names<Optimizer> = spell("adamw", "adamw-fused", "adamw-8bit", "adafactor",
                                               "sgd", "lamb", "lion");
template <>
inline constexpr auto names<PeftMethod> = spell("none", "lora", "prefix");
template <>
inline constexpr auto names<Quantization> = spell("none", "nf4", "int8", "int4");
template <>
inline constexpr auto names<ReduceType> = spell("fp32", "fp16", "bf16");
template <>
inline constexpr auto names<PipelineSchedule> = spell("1f1b", "gpipe");
template <>
inline constexpr auto names<ContextMethod> = spell("ring", "ulysses");

template <>
inline constexpr auto names<Padding> = spell("fixed", "longest");
template <>
inline constexpr auto names<CollectiveOp> = spell("all_reduce", "all_gather", "reduce_scatter",
                                                  "broadcast", "all_to_all", "send_recv");
template <>
inline constexpr auto names<Cause> = spell("compute", "launch", "nvlink", "pcie", "network",
                                           "cpu-optimizer", "input", "storage", "bubble");
static_assert(names<Cause>.size() == cause_count);
template <>
inline constexpr auto names<JobPhase> = spell("launch", "preprocess", "load", "build", "compile",
                                              "train", "restart-workers", "evaluate", "save");
static_assert(names<JobPhase>.size() == job_phase_count);

template <class Enum>
requires std::is_enum_v<Enum>
[[nodiscard]] constexpr std::string_view name_of(Enum value) {
  return names<Enum>.at(static_cast<std::size_t>(value));
}

}  // namespace stepsim
