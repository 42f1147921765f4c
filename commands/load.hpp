#pragma once

#include <string>

#include "formats/node.hpp"

namespace stepsim::commands {

/// What a file holds, as {"kind", "content"}:
///
///   "scenario"  its dotted keys, with presets and profiles spelt out and its paths made absolute
///   "profile", "model", "answer"  the file as it is
///   "job"       nothing: `import_job` reads it
///   "list"      one of these for each item
[[nodiscard]] formats::Node load(const std::string& path);

}  // namespace stepsim::commands
