#include "planner/diagnosis/causes/causes.hpp"

namespace stepsim::planner::diagnosis {

std::vector<Finding> refusal_findings(const Subject& job) {
  std::vector<Finding> findings;
  for (const auto* refusals : {&job.facts().files.refusals, &job.result().refusals}) {
    for (const std::string& sentence : *refusals) {
      findings.push_back(
          {.cause = "will-not-start",
           .evidence = sentence,
           .fix = "Change that setting. The figures here are for the job if it ran."});
    }
  }
  return findings;
}

}  // namespace stepsim::planner::diagnosis
