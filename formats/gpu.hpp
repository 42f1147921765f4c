#pragma once

#include <string>

#include "core/gpu.hpp"
#include "formats/field.hpp"
#include "formats/node.hpp"

namespace stepsim::formats {

/// A catalog name, or the keys of a catalog row with an optional `like` to start from.
[[nodiscard]] Gpu read_gpu(const Field& field);

/// `gpu` with some keys of its row replaced.
[[nodiscard]] Gpu edited(Gpu gpu, const Node::Map& changes);

/// Says which GPU was taken, where the typed name is short for several. Else empty.
[[nodiscard]] std::string note_on_gpu_name(const Field& field);

/// Every key of its row.
[[nodiscard]] Node::Map gpu_row(const Gpu& gpu);

/// What `read_gpu` reads back: the name of a catalog GPU, else its row.
[[nodiscard]] Node gpu_node(const Gpu& gpu);

}  // namespace stepsim::formats
