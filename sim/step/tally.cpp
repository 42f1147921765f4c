#include "sim/step/tally.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace stepsim::sim {
namespace {

Seconds sum(const ByCause<Seconds>& parts) {
  return std::accumulate(parts.values.begin(), parts.values.end(), Seconds{});
}

/// Of the kernels and launches on the critical path.
struct Work {
  Seconds compute;
  Seconds launch;
  Seconds exchange;
};

Work follow_critical_path(const Schedule& schedule, const Timeline& timeline,
                          ByCause<Seconds>& waits) {
  Seconds exchange;
  for (TaskId task = timeline.last; task != no_id; task = timeline.tasks[task].waited_for) {
    const TaskRun& run = timeline.tasks[task];
    const Meaning& meaning = schedule.meaning(task);
    const Seconds duration = run.end - run.start;
    const bool after_launches =
        run.waited_for != no_id && schedule.meaning(run.waited_for).cause == Cause::launch;
    const Seconds hidden =
        after_launches ? std::clamp(meaning.hidden, Seconds{}, duration) : Seconds{};
    const Seconds exchanging =
        duration > Seconds{} ? meaning.exchange * (1 - hidden / duration) : Seconds{};
    waits[meaning.cause] += (duration - hidden - exchanging) * meaning.repeats;
    waits[Cause::launch] += hidden * meaning.repeats;
    exchange += exchanging * meaning.repeats;
  }
  return {std::exchange(waits[Cause::compute], {}), std::exchange(waits[Cause::launch], {}),
          exchange};
}

}  // namespace

Tally tally_of(const Step& step, const Timeline& timeline) {
  const Job& job = step.job();
  Tally tally{.traffic = step.traffic()};
  const Work work = follow_critical_path(step.schedule(), timeline, tally.breakdown);
  Seconds occupied;
  for (const Rank& rank : step.ranks()) {
    tally.gpu_busy = std::max(tally.gpu_busy, rank.gpu_busy());
    tally.least_time = std::max(tally.least_time, rank.least_time());
    occupied = std::max(occupied, rank.occupied());
  }

  // The bubble is the work on the path beyond the busiest stage's own: that stage waits for it.
  const Seconds all = work.compute + work.launch + work.exchange;
  const double own = job.layout.stages > 1 ? std::min(1.0, occupied / all) : 1;
  tally.breakdown[Cause::bubble] = (1 - own) * all;
  tally.breakdown[Cause::compute] = own * work.compute;
  tally.breakdown[Cause::launch] = own * work.launch;

  const Exchanged& exchanged = step.ranks().front().model().exchanged();
  const Seconds exposed = sum(exchanged.exposed);
  if (exposed == Seconds{}) return tally;
  tally.exchange = own * work.exchange;
  for (std::size_t cause = 0; cause < cause_count; ++cause) {
    tally.breakdown.values[cause] += tally.exchange * (exchanged.exposed.values[cause] / exposed);
    tally.traffic.values[cause] +=
        exchanged.sent.values[cause] * step.micro_batches() / job.layout.stages;
  }
  return tally;
}

bool has_settled(const Tally& shorter, const Tally& longer) {
  constexpr double rounding = 1e-10;
  return sum(longer.breakdown) * (1 + rounding) - sum(shorter.breakdown) >=
         longer.least_time - shorter.least_time;
}

Tally extended(const Tally& shorter, const Tally& longer, double times) {
  const auto further = [&](auto a, auto b) { return b + times * std::max(b - a, decltype(a){}); };
  Tally tally{.gpu_busy = further(shorter.gpu_busy, longer.gpu_busy)};
  for (std::size_t cause = 0; cause < cause_count; ++cause) {
    tally.breakdown.values[cause] =
        further(shorter.breakdown.values[cause], longer.breakdown.values[cause]);
    tally.traffic.values[cause] =
        further(shorter.traffic.values[cause], longer.traffic.values[cause]);
  }
  // Where paths tie, time can move between causes from one run to the other. Only the sum is exact.
  const double scale =
      further(sum(shorter.breakdown), sum(longer.breakdown)) / sum(tally.breakdown);
  for (Seconds& part : tally.breakdown.values) part *= scale;
  tally.exchange = scale * further(shorter.exchange, longer.exchange);
  return tally;
}

}  // namespace stepsim::sim
