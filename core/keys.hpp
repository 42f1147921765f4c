#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/scenario.hpp"

namespace stepsim {

template <class... T>
using SettingOf = std::variant<Setting<T>*...>;

/// The type of a setting decides how its key is read, written and described.
using AnySetting =
    SettingOf<bool, int, double, Seconds, Bytes, BytesPerSecond, Watts, std::vector<Gpu>, Nvlink,
              std::vector<PcieSlot>, Checkpointing, std::vector<std::string>, NetworkKind,
              Framework, Strategy, Objective, OffloadTarget, Precision, Attention, Optimizer,
              PeftMethod, Quantization, ReduceType, PipelineSchedule, ContextMethod, Padding,
              CollectiveOp>;

/// Both ends are allowed. A quantity's are in its base unit.
struct Limits {
  double low = 0;
  double high = 1e18;
};

/// One key of a scenario, tied to the setting that it fills. Reading, `--set`, errors,
/// assumptions, writing and the reference all follow from the rows in keys.cpp.
struct Key {
  std::string_view name;  ///< Dotted.
  AnySetting setting;
  std::string_view help;
  std::string_view default_rule;  ///< Empty where the setting's initialiser is the default.
  Limits limits;

  [[nodiscard]] bool has_value() const;
  [[nodiscard]] bool assumed() const;

  /// The value as it is typed after `--set KEY=`. A GPU is given by its name alone.
  [[nodiscard]] std::string value_text() const;

  /// What may be written: "none, cpu, nvme", "size".
  [[nodiscard]] std::string type_text() const;
};

/// Every key but `model`, in the order of the reference. The keys point into the argument.
[[nodiscard]] std::vector<Key> keys_of(Cluster& cluster);
[[nodiscard]] std::vector<Key> keys_of(Scenario& scenario);
[[nodiscard]] std::vector<Key> keys_of(CollectiveScenario& scenario);

}  // namespace stepsim
