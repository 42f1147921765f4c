#pragma once

#include <string>
#include <vector>

#include "core/result.hpp"
#include "core/units.hpp"

namespace stepsim {

/// One simulated step, task by task.
struct Trace {
  struct Lane {
    std::string process;  ///< "rank 0"
    std::string name;     ///< "compute stream"
  };
  struct Span {
    int lane = 0;
    std::string name;
    Cause cause = Cause::compute;
    Seconds start;
    Seconds end;
    bool critical = false;
  };
  struct MemorySample {
    int lane = 0;  ///< Its process is the one whose memory this is.
    Seconds time;
    Bytes allocated;
  };

  std::vector<Lane> lanes;
  std::vector<Span> spans;
  std::vector<MemorySample> memory;
};

}  // namespace stepsim
