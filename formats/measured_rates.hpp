#pragma once

#include "core/measured_rates.hpp"
#include "formats/field.hpp"
#include "formats/node.hpp"

namespace stepsim::formats {

/// The stated keys, as they stand under a scenario's `cluster`.
[[nodiscard]] Node cluster_node(Cluster cluster);

/// Reads that back. No key is required.
[[nodiscard]] Cluster read_cluster(const Node& node);

/// A profile's `measured`, which is also a scenario's `cluster.measured`.
[[nodiscard]] Node measured_node(const MeasuredRates& measured);
[[nodiscard]] MeasuredRates read_measured(const Node& node);

/// Adds `cluster.measured`, if there is any, to the dotted `values` of a scenario.
void add_measured(Node::Map& values, const Cluster& cluster);

/// The figures that are not zero, by name.
[[nodiscard]] Node rates_node(const ByRate& rates);

// For reading files that stepsim wrote, and that someone may have edited since.

[[nodiscard]] Field required(const Node& parent, std::string_view name, Limits limits = {});
/// None where the list is absent.
[[nodiscard]] std::span<const Node> items_under(const Node& parent, std::string_view name);

}  // namespace stepsim::formats
