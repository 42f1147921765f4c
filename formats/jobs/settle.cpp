#include "formats/jobs/settle.hpp"

namespace stepsim::formats {

void settle_job(ScenarioDocument&) {}
void settle_job(ScenarioDocument&, std::span<const Change>) {}

}  // namespace stepsim::formats
