#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "core/names.hpp"
#include "core/result.hpp"

namespace stepsim {

/// The jobs that an input can matter to.
enum class Scope {
  all,
  fp32,
  attention,
  convolutions,
  quantization,
  sharding_hooks,
  several_gpus,
  pcie,
  desktop_slots,
  nvlink,
  network,
  cpu_optimizer,
  host_memory,
  disks,
  loader,
  uneven_texts
};
template <>
inline constexpr auto names<Scope> = spell("all", "fp32", "attention", "convolutions",
                                           "quantization", "sharding-hooks", "several-gpus", "pcie",
                                           "desktop-slots", "nvlink", "network", "cpu-optimizer",
                                           "host-memory", "disks", "loader", "uneven-texts");

/// What an input is a property of. Two scenarios share its value unless that differs.
enum class Owner { job, gpu, network };
template <>
inline constexpr auto names<Owner> = spell("job", "gpu", "network");

/// A value that an input multiplies by its cost to the power of `exponent`.
struct Lever {
  std::string name;                     ///< Of a constant, or a scenario key.
  std::optional<std::size_t> constant;  ///< Its index in Parameters.
  double exponent = 1;
};

/// A row of data/doubts.json. The input's cost is a factor on the time or memory that it takes: 1
/// as stepsim believes it, 2 at half the speed.
struct UncertainInput {
  Doubt doubt;
  Scope scope = Scope::all;
  Owner owner = Owner::job;
  std::string unless_stated;  ///< The key that removes the doubt, if there is one.
  bool of_memory = false;
  Range<double> spread;  ///< Standard deviation of the cost's logarithm, below 1 and above.
  Range<double> bounds;  ///< Of the cost.
  std::vector<Lever> levers;
};

/// How far like machines and software differ: docs/ranges.md.
struct Doubts {
  std::vector<UncertainInput> inputs;

  // Standard deviations of the logarithm.
  double time_floor = 0;        ///< What no input explains.
  double split_time_floor = 0;  ///< The same under model parallelism, if that is more.
  double memory_floor = 0;
  double noise = 0;  ///< Between repeats of one run.
};

}  // namespace stepsim
