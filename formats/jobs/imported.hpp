#pragma once

#include "core/imported.hpp"
#include "formats/scenario_document.hpp"

namespace stepsim::formats {

/// The document's keys, dotted and in the order of the reference. Throws on a value at fault.
[[nodiscard]] Node::Map stated_keys(const ScenarioDocument& document);
[[nodiscard]] std::vector<std::pair<std::string, Written>> written_keys(const Node::Map& keys);

/// What `import --json` prints: docs/import.md.
[[nodiscard]] Node imported_node(const Node::Map& keys, const Imported& imported);

}  // namespace stepsim::formats
