#include "sim/strategies/pipeline_order.hpp"

#include <algorithm>

namespace stepsim::sim {

int filling_turns(int stage, const Layout& layout, PipelineSchedule schedule, int micro_batches) {
  const int all = micro_batches * layout.chunks;
  if (schedule == PipelineSchedule::gpipe) return all;
  const int later = layout.stages - 1 - stage;
  return std::min(all,
                  layout.chunks == 1 ? later : 2 * later + (layout.chunks - 1) * layout.stages);
}

std::vector<Turn> turns_of(int stage, const Layout& layout, PipelineSchedule schedule,
                           int micro_batches) {
  const int stages = layout.stages;
  const int all = micro_batches * layout.chunks;
  const auto nth = [&](int index, bool backward) {
    const int round = index / (stages * layout.chunks);
    const int local = index / stages % layout.chunks;
    return Turn{(backward ? layout.chunks - 1 - local : local) * stages + stage,
                round * stages + index % stages, backward};
  };

  const int filling = filling_turns(stage, layout, schedule, micro_batches);
  std::vector<Turn> turns;
  turns.reserve(std::size_t{2} * all);
  for (int index = 0; index < all + filling; ++index) {
    if (index < all) turns.push_back(nth(index, false));
    if (index >= filling) turns.push_back(nth(index - filling, true));
  }
  return turns;
}

}  // namespace stepsim::sim
