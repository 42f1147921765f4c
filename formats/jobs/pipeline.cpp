#include <algorithm>

#include "formats/jobs/front_end.hpp"
#include "formats/layouts/layout.hpp"

namespace stepsim::formats::jobs {

int pipeline_parts(double count) {
  return count >= 1 && count <= most_pipeline_parts ? static_cast<int>(count) : 0;
}

void state_chunks(Job& job, const std::vector<int>& chunks, const Entry* entry) {
  const int stages = pipeline_parts(job.amount("training.pipeline_parallel").value_or(1));
  const int count = static_cast<int>(chunks.size());
  if (stages < 2) return;
  if (count == 0 || count % stages != 0 || std::ranges::min(chunks) < 0)
    return job.leave_out(
        entry, "it does not split the model among the stages, so they are taken to be even");
  JobLayout layout;
  layout.training.pipeline_parallel = stages;
  layout.training.virtual_stages = count / stages;
  std::vector<int> totals(stages);
  for (int chunk = 0; chunk < count; ++chunk) {
    totals[chunk % stages] += chunks[chunk];
    layout.layers += chunks[chunk];
  }
  if (count > stages && job.amount("training.virtual_stages") != count / stages)
    job.state("training.virtual_stages", count / stages, entry);
  if (layout.chunks() == chunks) return;

  job.state("training.first_stage_layers", totals.front(), entry);
  job.state("training.last_stage_layers", totals.back(), entry);
  const auto [fewest, most] = std::minmax_element(totals.begin() + 1, totals.end() - 1);
  if (stages > 2 && *most - *fewest > 1)
    job.leave_out(entry, "the stages between the first and the last are simulated as even");
}

}  // namespace stepsim::formats::jobs
