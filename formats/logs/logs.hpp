#pragma once

#include <string>
#include <string_view>

#include "core/profile.hpp"

namespace stepsim::formats {

/// Adds to `profile` all that a file tells: the output of any number of the tools in
/// docs/profiles.md, told apart by content; a file of measurements; or another profile. "-" is
/// standard input. Throws InputError where it holds none of these, or is of another kind of GPU.
void read_log(const std::string& path, Profile& profile);

/// The same for text in memory. `source` names it.
void read_log_text(std::string_view text, const std::string& source, Profile& profile);

/// Adds `more`, which came from `source`. Where the two differ `more` wins, with a warning; what is
/// there already is not added again.
void extend(Profile& profile, Profile more, const std::string& source);

}  // namespace stepsim::formats
