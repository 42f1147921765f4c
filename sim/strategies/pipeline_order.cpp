#include "sim/strategies/pipeline_order.hpp"

#include <algorithm>

namespace stepsim::sim {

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

  const int later = stages - 1 - stage;
  int filling = layout.chunks == 1 ? later : 2 * later + (layout.chunks - 1) * stages;
  if (schedule == PipelineSchedule::gpipe) filling = all;
  filling = std::min(filling, all);

  std::vector<Turn> turns;
  turns.reserve(std::size_t{2} * all);
  for (int index = 0; index < all + filling; ++index) {
    if (index < all) turns.push_back(nth(index, false));
    if (index >= filling) turns.push_back(nth(index - filling, true));
  }
  return turns;
}

}  // namespace stepsim::sim
