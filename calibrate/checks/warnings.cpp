#include "calibrate/checks/warnings.hpp"

#include <initializer_list>

#include "calibrate/checks/check.hpp"

namespace stepsim::calibrate {
namespace {

std::vector<std::string> evidence_of(const System& system, std::initializer_list<Check*> checks) {
  const Patient patient{.system = system};
  std::vector<std::string> sentences;
  for (Check* check : checks) {
    for (const Finding& finding : check(patient).findings) sentences.push_back(finding.evidence);
  }
  return sentences;
}

}  // namespace

std::vector<std::string> warnings_at_rest(const System& system) {
  return evidence_of(system, {check_gpu_use, check_p2p, check_acs});
}

std::vector<std::string> warnings_under_load(const System& system) {
  return evidence_of(system, {check_throttling, check_link_widths});
}

}  // namespace stepsim::calibrate
