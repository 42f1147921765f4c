#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "calibrate/child.hpp"
#include "calibrate/host/host_work.hpp"
#include "probes/protocol.hpp"

namespace stepsim::calibrate {

using probes::Message;

struct StationSetup {
  Message description;                              ///< Of the host. The probes add their part.
  std::optional<std::string> probes;                ///< The program. Absent: no GPU is used.
  std::optional<std::string> disk;                  ///< A folder.
  std::function<std::vector<std::string>()> watch;  ///< Warnings about GPUs that are under load.
  Waiting waiting;
};

/// This node. It does the host's work itself, and hands that of the GPUs to the probes, which it
/// kills when they hang, and starts again.
class Station {
 public:
  explicit Station(StationSetup setup) : setup_(std::move(setup)) {}

  [[nodiscard]] Message answer(Message request, Seconds limit);

 private:
  Message describe(Seconds limit);
  Message on_host(const Message& request);
  Message on_gpus(const Message& request, Seconds limit);
  Message next_answer(Seconds limit);

  StationSetup setup_;
  std::unique_ptr<Child> probes_;
  std::string prepared_;  ///< The request that `host_work_` is for.
  HostWork host_work_;
};

}  // namespace stepsim::calibrate
