#pragma once

#include <functional>
#include <string>

#include "formats/node.hpp"

namespace stepsim::formats {

struct RecordCount {
  double read = 0;
  double unreadable = 0;  ///< Of the sample: not JSON.
  double in_file = 0;     ///< Exact where it equals `read`.
};

/// Calls `visit` with an even sample of the records of a JSON array or a JSON Lines file.
///
/// A small file is read whole. Of a large one, it takes every record that begins in one of many
/// evenly spaced windows. So long and short records are equally likely to be taken, in whatever
/// order they stand, and time and memory do not grow with the file.
[[nodiscard]] RecordCount sample_records(const std::string& path,
                                         const std::function<void(const Node&)>& visit);

}  // namespace stepsim::formats
