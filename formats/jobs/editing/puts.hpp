#pragma once

#include "formats/jobs/front_end.hpp"

namespace stepsim::formats::jobs {

/// The settings that give a key its wanted value. A file that they name goes to `new_config`.
[[nodiscard]] Puts puts_for(const Job& job, const std::string& key, const Wanted& wanted,
                            JobFile& new_config);

}  // namespace stepsim::formats::jobs
