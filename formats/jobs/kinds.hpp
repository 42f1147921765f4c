#pragma once

#include "formats/jobs/front_end.hpp"

namespace stepsim::formats::jobs {

enum class Kind { other, script, hostfile, deepspeed, accelerate, fsdp, front_end };

/// By its content: users name these files as they please.
[[nodiscard]] Kind kind_of(const shell::Sources::File& file);

}  // namespace stepsim::formats::jobs
