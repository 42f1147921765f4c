#include "topology/link.hpp"

#include <algorithm>
#include <limits>

namespace stepsim::topology {

std::vector<Load> Traffic::loads() const {
  std::vector<Load> loads;
  loads.reserve(std::ranges::count_if(weights_, [](double weight) { return weight > 0; }));
  for (int link = 0; link < std::ssize(weights_); ++link) {
    if (weights_[link] > 0) loads.push_back({link, weights_[link]});
  }
  return loads;
}

Bottleneck bottleneck(std::span<const Load> loads, std::span<const Link> links) {
  Bottleneck tightest{.rate = BytesPerSecond{std::numeric_limits<double>::infinity()}};
  for (const auto& [link, weight] : loads) {
    const BytesPerSecond rate = links[link].capacity / weight;
    if (rate < tightest.rate) tightest = {link, rate};
  }
  return tightest;
}

std::vector<Load> fold(std::span<const Load> loads, std::span<const int> link_representatives) {
  std::vector<Load> folded;
  for (const auto& [link, weight] : loads) {
    const int representative = link_representatives[link];
    const auto kept = std::ranges::find(folded, representative, &Load::link);
    if (kept == folded.end()) {
      folded.push_back({representative, weight});
    } else {
      kept->weight = std::max(kept->weight, weight);
    }
  }
  return folded;
}

}  // namespace stepsim::topology
