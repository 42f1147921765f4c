#include "formats/measured_rates.hpp"

#include <algorithm>
#include <utility>

#include "core/keys.hpp"
#include "formats/scenario_document.hpp"
#include "formats/settings.hpp"

namespace stepsim::formats {
namespace {

constexpr const char* make_anew = "make the profile anew with `stepsim calibrate`";

Node measured_curve_node(const CollectiveCurve& curve) {
  Node::List sizes;
  Node::List times;
  for (const auto& [bytes, time] : curve.points) {
    sizes.emplace_back(bytes.value());
    times.emplace_back(time.value());
  }
  return Node::Map{{"op", name_of(curve.op)},
                   {"gpus_per_node", curve.gpus_per_node},
                   {"nodes", curve.nodes},
                   {"bytes", std::move(sizes)},
                   {"time_s", std::move(times)}};
}

CollectiveCurve read_curve(const Node& node) {
  CollectiveCurve curve{.op = required(node, "op").choice<CollectiveOp>(),
                        .gpus_per_node = required(node, "gpus_per_node", {1, 128}).whole_number(),
                        .nodes = required(node, "nodes", {1, 1e5}).whole_number()};
  const Field sizes = required(node, "bytes", {1, 1e15});
  const Field times = required(node, "time_s", {1e-12, 1e9});
  if (curve.gpus_per_node * curve.nodes < 2) sizes.refuse("a collective needs two GPUs", make_anew);
  if (sizes.items().empty() || sizes.items().size() != times.items().size())
    sizes.refuse("needs a time for each size", make_anew);
  for (std::size_t i = 0; i < sizes.items().size(); ++i) {
    const Bytes bytes{sizes.with(sizes.items()[i]).number()};
    if (i > 0 && bytes <= curve.points.back().bytes) sizes.refuse("must rise", make_anew);
    curve.points.push_back({bytes, Seconds{times.with(times.items()[i]).number()}});
  }
  return curve;
}

MeasuredSetup read_setup(const Node& node) {
  MeasuredSetup setup{.on = read_cluster(required(node, "on").node)};
  setup.on.measured = nullptr;
  if (const Node* rates = node.find("rates")) {
    if (!rates->map()) Field{*rates, "rates"}.refuse("holds figures by name", make_anew);
    for (const auto& [name, value] : *rates->map()) {
      const Node key = Node(name).at(value.place);
      setup.rates[Field{key, "rates"}.choice<Rate>()] = Field{value, name, {1e-9, 1e9}}.number();
    }
  }
  for (const Node& curve : items_under(node, "curves")) setup.curves.push_back(read_curve(curve));
  return setup;
}

}  // namespace

Field required(const Node& parent, std::string_view name, Limits limits) {
  const Node* const found = parent.find(name);
  if (!found) Field{parent, name}.refuse("is missing", make_anew);
  return {*found, name, limits};
}

std::span<const Node> items_under(const Node& parent, std::string_view name) {
  const Node* const found = parent.find(name);
  if (!found || found->is_null()) return {};
  if (!found->list()) Field{*found, name}.refuse("is not a list", make_anew);
  return *found->list();
}

Node cluster_node(Cluster cluster) {
  Node::Map values;
  for (const Key& key : keys_of(cluster)) {
    if (key.has_value() && !key.assumed())
      values.emplace_back(key.name.substr(key.name.find('.') + 1), setting_node(key));
  }
  return nested(values);
}

Cluster read_cluster(const Node& node) {
  if (!node.map())
    Field{node, "cluster"}.refuse("holds keys, not " + node.description(), make_anew);
  return ScenarioDocument(Node::Map{{"cluster", node}}).stated_cluster();
}

Node rates_node(const ByRate& rates) {
  Node::Map figures;
  for (std::size_t index = 0; index < rate_count; ++index) {
    if (rates.values[index] > 0) figures.emplace_back(names<Rate>[index], rates.values[index]);
  }
  return figures;
}

Node measured_node(const MeasuredRates& measured) {
  Node::List setups;
  for (const MeasuredSetup& setup : measured.setups) {
    Node::List curves(setup.curves.size());
    std::ranges::transform(setup.curves, curves.begin(), measured_curve_node);
    setups.emplace_back(Node::Map{{"on", cluster_node(setup.on)},
                                  {"rates", rates_node(setup.rates)},
                                  {"curves", std::move(curves)}});
  }
  Node::Map members{{"setups", std::move(setups)}};
  if (const auto& slow = measured.slow) {
    members.emplace_back("slow_gpu",
                         Node::Map{{"node", slow->node}, {"gpu", slow->gpu}, {"name", slow->name}});
  }
  return members;
}

MeasuredRates read_measured(const Node& node) {
  MeasuredRates measured;
  for (const Node& setup : items_under(node, "setups"))
    measured.setups.push_back(read_setup(setup));
  if (measured.setups.empty())
    Field{node, "cluster.measured"}.refuse("is written by stepsim", "give --machine PROFILE");
  if (const Node* slow = node.find("slow_gpu")) {
    measured.slow = {required(*slow, "node", {0, 1e5}).whole_number(),
                     required(*slow, "gpu", {0, 127}).whole_number(),
                     required(*slow, "name").name()};
  }
  return measured;
}

void add_measured(Node::Map& values, const Cluster& cluster) {
  if (!cluster.measured) return;
  const auto last = std::find_if(values.rbegin(), values.rend(), [](const auto& value) {
    return value.first.starts_with("cluster.");
  });
  values.emplace(last.base(), "cluster.measured", measured_node(*cluster.measured));
}

}  // namespace stepsim::formats
