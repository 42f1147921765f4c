#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "core/parameters.hpp"
#include "core/plan.hpp"
#include "estimate/anchor.hpp"
#include "planner/search/space.hpp"
#include "sim/floor.hpp"
#include "sim/split_floor.hpp"

// The fastest settings on one set of GPUs, by branch and bound.
//
// sim/floor.hpp and sim/split_floor.hpp give each candidate a most for its samples a second and a
// least for its memory. One whose least memory has no room is dropped: the reserve grows with the
// need, and the fullest GPU's capacity is below the largest card's memory. The leader is the
// simplest candidate that ties with the fastest so far. The rest are simulated in the order of
// their bound while one could beat the leader by more than a tie, and then those that are simpler
// and could tie. What is skipped could thus neither unseat the leader nor take its place, and the
// answer is that of simulating all. Candidates go in rounds of a fixed size, so even the count of
// simulations is the same on any number of cores.

namespace stepsim::planner {

/// The model of the world that a search believes: the constants, or those moved by real runs.
struct Simulator {
  std::function<Result(const Scenario&)> simulate;
  std::function<sim::Floor(const Scenario&)> floor;
  std::function<std::vector<sim::SplitFloor>(const Scenario&, std::span<const sim::Pipelining>)>
      split_floors;
};

/// `parameters` must outlive it.
[[nodiscard]] Simulator simulator_with(const Parameters& parameters);

/// With the inputs that account for real runs. The arguments must outlive it.
[[nodiscard]] Simulator simulator_with(const estimate::Trial& base,
                                       const estimate::Evidence& evidence);

class Tuner {
 public:
  using Filter = std::function<bool(const Settings&)>;

  /// The scenario states its GPUs and nodes. `rules` and `simulator` must outlive the tuner.
  Tuner(Scenario scenario, const SearchRules& rules, const Simulator& simulator,
        const Filter& admits = {});

  /// Among the candidates with room that tie with the fastest, the simplest.
  [[nodiscard]] std::optional<Settings> best(const Filter& filter = {});

  /// The candidate that needs the least GPU memory by its floor, whether or not it has room.
  [[nodiscard]] std::optional<Settings> leanest(const Filter& filter = {});

  [[nodiscard]] Scenario scenario_of(const Settings& settings) const {
    return with_settings(scenario_, settings);
  }
  [[nodiscard]] std::size_t searched() const { return candidates_.size(); }
  [[nodiscard]] std::size_t simulated() const;

 private:
  struct Candidate {
    Settings settings;
    double most_rate = 0;  ///< Samples a second. Zero where the simulator refuses the job.
    Bytes least_memory;    ///< With its reserve.
    Seconds spared_casts;  ///< Of a step, and added to it for the ranking: caution.hpp.
    bool simulated = false;
    double rate = 0;  ///< Zero without room. Under offload, a cautious one: caution.hpp.
  };

  /// Each takes candidates that have the same layers.
  void bound_whole(std::span<Candidate* const> alike) const;
  void bound_split(std::span<Candidate* const> alike) const;
  void bound();
  void simulate(Candidate& candidate) const;

  Scenario scenario_;
  const SearchRules* rules_;
  const Simulator* simulator_;
  std::vector<Candidate> candidates_;
};

}  // namespace stepsim::planner
