#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/diagnosis.hpp"
#include "core/job_files.hpp"
#include "core/knowledge.hpp"
#include "core/progress.hpp"
#include "core/symptoms.hpp"

// Why a job is slow. What follows from the inputs is found by the rules of causes/, each of which
// proposes changed scenarios that are then simulated. What a real run leaves unexplained goes to
// suspects/, which solve for the value that each input would need. docs/explain.md has the method.

namespace stepsim::planner {

/// What is known of a job beside its scenario.
struct Facts {
  std::vector<Observation> observations;
  std::vector<JobObservation> job_observations;
  JobFiles files;
  /// The job's cluster as it is without each variable of its environment that hides hardware.
  std::map<std::string, Cluster> cluster_without;
  Symptoms symptoms;
};

[[nodiscard]] Diagnosis diagnose(Scenario scenario, Facts facts, const Knowledge& knowledge,
                                 const Progress& progress = no_progress);

/// For logs without a job: no time is predicted.
[[nodiscard]] Diagnosis diagnose(const Symptoms& symptoms);

}  // namespace stepsim::planner
