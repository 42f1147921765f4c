#include "sim/picture/readings.hpp"

#include "sim/step/summary.hpp"

namespace stepsim::sim {

StepPicture picture_of(const Step& step, const Timeline& timeline, Seconds step_time) {
  StepPicture drawn{
      .step_time = step_time,
      .trace = trace_of(step, timeline),
      .micro_batches = step.micro_batches(),
      .has_exchanges = step.ranks().front().model().total().forward.exchange > Seconds{},
      .node = loaded_node(step, step_time)};
  // The critical path is followed from its end.
  for (TaskId task = timeline.last; task != no_id; task = timeline.tasks[task].waited_for) {
    const double repeats = step.schedule().meaning(task).repeats;
    if (repeats == 1) continue;
    if (drawn.repeats == 1) drawn.repeated.high = timeline.tasks[task].end;
    drawn.repeated.low = timeline.tasks[task].start;
    drawn.repeats = repeats;
  }
  return drawn;
}

}  // namespace stepsim::sim
