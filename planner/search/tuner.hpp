#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

#include "core/parameters.hpp"
#include "core/plan.hpp"
#include "planner/search/space.hpp"
#include "sim/floor.hpp"

// The fastest settings on one set of GPUs, by branch and bound.
//
// sim/floor.hpp gives each candidate a most for its samples a second and a least for its memory.
// One whose least memory has no room is dropped: the reserve grows with the need, and the fullest
// GPU's capacity is below the largest card's memory. The rest are simulated in the order of their
// bound, until no bound reaches a tie with the fastest so far. What is skipped could thus neither
// win nor tie, and the answer is that of simulating all. Candidates go in rounds of a fixed size,
// so even the count of simulations is the same on any number of cores.

namespace stepsim::planner {

/// The model of the world that a search believes: the constants, or those moved by real runs.
struct Simulator {
  std::function<Result(const Scenario&)> simulate;
  std::function<sim::Floor(const Scenario&)> floor;
};

/// `parameters` must outlive it.
[[nodiscard]] Simulator simulator_with(const Parameters& parameters);

class Tuner {
 public:
  using Filter = std::function<bool(const Settings&)>;

  /// The scenario states its GPUs and nodes. `rules` and `simulator` must outlive the tuner.
  Tuner(Scenario scenario, const SearchRules& rules, const Simulator& simulator);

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
    bool simulated = false;
    double rate = 0;  ///< Zero without room. Under offload, a cautious one: caution.hpp.
  };

  void bound();
  void simulate(Candidate& candidate) const;

  Scenario scenario_;
  const SearchRules* rules_;
  const Simulator* simulator_;
  std::vector<Candidate> candidates_;
};

}  // namespace stepsim::planner
