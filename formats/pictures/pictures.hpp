#pragma once

#include "core/pictures.hpp"
#include "formats/node.hpp"

namespace stepsim::formats {

/// The data that the scripts of report/html/ read. It is no contract: they change together.
[[nodiscard]] Node pictures_node(const Pictures& pictures);

// Its parts, whose size is bounded however large the step is.

/// Of many lanes, only the first GPU's and the compute streams are kept. Of many spans, short
/// neighbours are joined.
[[nodiscard]] Node timeline_node(const StepPicture& step);

/// Of many moments, the fullest and the emptiest of each short stretch are kept.
[[nodiscard]] Node memory_levels_node(const std::vector<MemoryLevel>& levels);

}  // namespace stepsim::formats
