#pragma once

#include "formats/jobs/front_end.hpp"

namespace stepsim::formats::jobs {

/// The settings that give a key its wanted value. A file that they name goes to `new_config`.
[[nodiscard]] Puts puts_for(const Job& job, const std::string& key, const Wanted& wanted,
                            JobFile& new_config);

/// The same for a key of Megatron's or torchtitan's layout. Nothing for any other.
[[nodiscard]] std::optional<Puts> layout_puts(const Job& job, std::string_view key,
                                              const Wanted& wanted);

/// Empty where the job has a script.
[[nodiscard]] std::string start_command(const Job& job, const Wanted& wanted,
                                        const std::string& folder);

}  // namespace stepsim::formats::jobs
