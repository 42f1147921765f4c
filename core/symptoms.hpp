#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>

namespace stepsim {

/// A message in a job's log that bears on why it is slow, stuck or dead.
enum class Symptom {
  extensions_root,
  extension_build,
  nothing_to_compile,
  compiler_run,
  extension_loaded,
  extension_failed,
  shared_memory_full,
  storage_not_resizable,
  sockets_chosen,
  via_sockets,
  via_rdma,
  via_host_memory,
  via_peer_access,
  no_rdma_device,
  rdma_disabled,
  peer_access_disabled,
  gpu_out_of_memory,
  host_out_of_memory,
  killed,
  collective_timeout,
  gpu_error,
  data_parallel,
  too_many_workers,
  preprocessing,
  training
};

struct Sighting {
  std::size_t count = 0;
  std::string place;  ///< Of the first: "train.log:12".
  std::string line;   ///< The first, from the message on and cut short.
};

/// What the logs of a job show, in bounded memory.
struct Symptoms {
  std::map<Symptom, Sighting> seen;
  std::optional<Symptom> last;
  std::size_t lines_after_last = 0;
  /// Which of its group's collectives timed out first: NCCL's SeqNum.
  std::optional<double> timed_out_collective;
  /// When a GPU first ran out, PyTorch held much more in reserve than it was asked for.
  bool fragmented = false;

  [[nodiscard]] const Sighting* find(Symptom symptom) const {
    const auto found = seen.find(symptom);
    return found == seen.end() ? nullptr : &found->second;
  }
  [[nodiscard]] std::size_t count(Symptom symptom) const {
    return seen.contains(symptom) ? seen.at(symptom).count : 0;
  }
};

}  // namespace stepsim
