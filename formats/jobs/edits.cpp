#include "formats/jobs/edits.hpp"

namespace stepsim::formats {

JobEdits edit_job(const JobFiles&, std::span<const KeyChange> changes) {
  return {.unwritten = {changes.begin(), changes.end()}};
}

std::string text_of(const JobEdits&) { return {}; }

}  // namespace stepsim::formats
