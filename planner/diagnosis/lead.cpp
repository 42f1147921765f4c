#include "planner/diagnosis/lead.hpp"

#include <algorithm>
#include <cmath>

#include "planner/compare.hpp"

namespace stepsim::planner::diagnosis {

void Lead::offer(std::optional<Variant> variant, std::string fix, Price price) {
  if (variant) ways.push_back({std::move(*variant), std::move(fix), price});
}

double gain_of(const Subject& job, const Lead& lead, const Way& way) {
  const Result& changed = way.variant.result;
  if (lead.of_whole_job) return job.result().whole_job->total() / changed.whole_job->total();
  return useful_rate(changed) / useful_rate(job.result());
}

std::vector<const Way*> worthwhile_ways(const Subject& job, const Lead& lead) {
  const double least = lead.weight == Weight::mistake ? 1
                       : lead.weight == Weight::waste ? least_gain_of_waste
                                                      : least_gain_of_tuning;
  std::vector<const Way*> ways;
  for (const Way& way : lead.ways) {
    if (gain_of(job, lead, way) > least) ways.push_back(&way);
  }
  std::ranges::stable_sort(ways, {}, [&](const Way* way) {
    return std::pair{way->price != Price::none, -gain_of(job, lead, *way)};
  });
  return ways;
}

std::optional<Weighed> weigh(const Subject& job, const Lead& lead) {
  std::optional<Weighed> weighed;
  for (const Way* way : worthwhile_ways(job, lead)) {
    const double gain = gain_of(job, lead, *way);
    std::optional<Range<double>> range;
    if (!lead.of_whole_job) range = job.range_of(gain, way->variant.scenario);
    const double least = lead.weight == Weight::tuning ? 1 + least_difference : 1;
    if (range && range->low < least && (lead.weight != Weight::mistake || weighed)) continue;

    std::vector<KeyChange> changes = changes_between(job.stated(), way->variant.scenario);
    if (weighed) {
      weighed->finding.other_fixes.push_back({way->fix, std::move(changes), gain});
      continue;
    }
    const bool is_fault =
        lead.weight == Weight::mistake || (lead.weight == Weight::waste && gain >= serious_gain);
    weighed = {{.cause = lead.cause,
                .evidence = lead.evidence,
                .fix = way->fix,
                .changes = std::move(changes),
                .speedup = gain,
                .certainty = lead.check.empty() ? Certainty::shown : Certainty::suspected,
                .check = lead.check,
                .kind = is_fault ? FindingKind::fault : FindingKind::advice,
                .speedup_range = range,
                .file_changes = way->file_changes},
               way->price};
  }
  return weighed;
}

}  // namespace stepsim::planner::diagnosis
