#include "core/cluster_keys.hpp"

#include <variant>

#include "core/keys.hpp"

namespace stepsim {
namespace {

bool is_stated(const Key& key) { return key.has_value() && !key.assumed(); }

void copy(const Key& from, const Key& to) {
  std::visit([&]<class T>(T* setting) { *std::get<T*>(to.setting) = *setting; }, from.setting);
}

}  // namespace

std::vector<Disagreement> disagreements(Cluster first, Cluster second) {
  const std::vector<Key> ours = keys_of(first);
  const std::vector<Key> theirs = keys_of(second);
  std::vector<Disagreement> found;
  for (std::size_t i = 0; i < ours.size(); ++i) {
    if (is_stated(ours[i]) && is_stated(theirs[i]) &&
        ours[i].value_text() != theirs[i].value_text()) {
      found.push_back({std::string(ours[i].name), ours[i].value_text(), theirs[i].value_text()});
    }
  }
  return found;
}

Cluster overlaid(Cluster under, Cluster over) {
  const std::vector<Key> to = keys_of(under);
  const std::vector<Key> from = keys_of(over);
  for (std::size_t i = 0; i < from.size(); ++i) {
    if (is_stated(from[i])) copy(from[i], to[i]);
  }
  return under;
}

bool counts_gpus(std::string_view key) {
  return key == "cluster.gpus_per_node" || key == "cluster.nodes";
}

std::vector<std::string> stated_keys(Cluster cluster) {
  std::vector<std::string> stated;
  for (const Key& key : keys_of(cluster)) {
    if (is_stated(key)) stated.emplace_back(key.name);
  }
  return stated;
}

Cluster without(Cluster cluster, const std::function<bool(std::string_view)>& drop) {
  Cluster kept;
  const std::vector<Key> to = keys_of(kept);
  const std::vector<Key> from = keys_of(cluster);
  for (std::size_t i = 0; i < from.size(); ++i) {
    if (is_stated(from[i]) && !drop(from[i].name)) copy(from[i], to[i]);
  }
  return kept;
}

}  // namespace stepsim
