#pragma once

#include <string_view>

#include "formats/tree_builder.hpp"

namespace pybind11 {
class handle;
class object;
class str;
}  // namespace pybind11

namespace stepsim::bindings {

/// A copy of Python's data, under the limits of size and depth that hold for files.
using Value = formats::TreeBuilder::Subtree;

/// `simplify` turns what is no None, bool, number, str, list, tuple, dict or Value into those.
[[nodiscard]] Value value_of(pybind11::handle object, pybind11::handle simplify);

/// What json.loads makes of the node's JSON.
[[nodiscard]] pybind11::object to_python(const formats::Node& node);

/// Bytes that are not UTF-8 are replaced.
[[nodiscard]] pybind11::str python_text(std::string_view text);

}  // namespace stepsim::bindings
