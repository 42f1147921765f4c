#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.hpp"
#include "core/keys.hpp"
#include "core/scenario.hpp"
#include "formats/changes.hpp"
#include "formats/node.hpp"
#include "formats/observed.hpp"

namespace stepsim {
struct JobFiles;
}

namespace stepsim::formats {

struct Field;

/// A scenario as it was written: each key's value and place. Names of keys are checked at once,
/// and values only when a scenario is asked for, so that a change can replace a bad one.
class ScenarioDocument {
 public:
  ScenarioDocument() = default;
  explicit ScenarioDocument(const Node& root);

  /// Replaces the cluster with a preset's, except in how many GPUs and nodes the job uses. A
  /// profile, named by its path, replaces what it knows and adds its measured rates.
  void use_machine(const Node& name);

  /// Another `cluster.gpu` resets what belonged to the old GPU, unless `changes` state it anew.
  /// `model.KEY` and `cluster.gpu.KEY` edit the model and the GPU, whichever way those came.
  void apply(std::span<const Change> changes);
  [[nodiscard]] ScenarioDocument with(std::span<const Change> changes) const;

  [[nodiscard]] Scenario scenario() const;
  [[nodiscard]] std::vector<ObservedRun> observed() const;
  [[nodiscard]] CollectiveScenario collective() const;
  [[nodiscard]] Cluster cluster() const;
  [[nodiscard]] Cluster stated_cluster() const;  ///< Which may lack even the GPU.

  /// What stands under `plan` or `prices`, by dotted key below that. Their commands read these.
  [[nodiscard]] Node::Map under(const std::string& key) const;

  /// The value of a dotted key as it was written, or null.
  [[nodiscard]] const Node* find(std::string_view key) const;

  void add_note(std::string note) { notes_.push_back(std::move(note)); }

  /// What was accepted with a remark. The cluster has been read without an error.
  [[nodiscard]] std::vector<std::string> notes() const;

  /// An error of the simulator's, at the place of its key or of the nearest parent.
  [[nodiscard]] InputError located(const InputError& error) const;

  std::shared_ptr<const JobFiles> job_files;  ///< Where it was read from a job's own files.

 private:
  using Values = std::map<std::string, Node, std::less<>>;

  void collect(const std::string& key, const Node& value, Values& into);
  void merge(const Values& values);
  void erase(const std::string& key);
  void require(const std::string& key, const std::string& fix) const;
  void fill(const std::vector<Key>& keys, Cluster& cluster) const;
  void fill_stated(const std::vector<Key>& keys, Cluster& cluster) const;

  // In scenario_machine.cpp.
  [[nodiscard]] static const Node& preset_cluster(const Field& name);
  void leave_machine(const Node& preset);
  [[nodiscard]] bool changes_gpu(const Node& gpu) const;
  [[nodiscard]] static bool names_profile(const Node& name);
  void use_profile(const Node& name);
  /// Before the GPU is changed: what was measured stays with the old one.
  void leave_measured_gpu();

  Values values_;
  std::map<std::string, Place, std::less<>> sections_;
  std::vector<std::string> notes_;
};

}  // namespace stepsim::formats
