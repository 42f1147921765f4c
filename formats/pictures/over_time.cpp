#include <algorithm>
#include <cmath>
#include <utility>

#include "core/names.hpp"
#include "formats/pictures/pictures.hpp"

namespace stepsim::formats {
namespace {

constexpr std::size_t most_lanes = 32;
constexpr std::size_t most_bars = 4000;
constexpr std::size_t memory_stretches = 600;

/// Spans in a row, under the name of the longest. The gaps between them are closed, so that a lane
/// looks as busy as it is.
struct TimelineBar {
  const Trace::Span* longest = nullptr;
  Seconds start;
  Seconds end;
  int spans = 1;
};
using SpanRow = std::vector<const Trace::Span*>;

/// Tenths of a microsecond are enough, and keep the text short.
double short_seconds(Seconds time) { return std::round(time.value() * 1e7) / 1e7; }

std::vector<TimelineBar> bars_of(const SpanRow& row, Seconds grain) {
  std::vector<TimelineBar> bars;
  for (const Trace::Span* span : row) {
    if (bars.empty() || span->end - bars.back().start > grain) {
      bars.push_back({span, span->start, span->end});
      continue;
    }
    TimelineBar& bar = bars.back();
    if (span->end - span->start > bar.longest->end - bar.longest->start) bar.longest = span;
    bar.end += span->end - span->start;
    ++bar.spans;
  }
  return bars;
}

Seconds grain_for(const std::vector<SpanRow>& rows, Seconds length) {
  const auto count_at = [&](Seconds grain) {
    std::size_t count = 0;
    for (const SpanRow& row : rows) count += bars_of(row, grain).size();
    return count;
  };
  Seconds grain;
  while (count_at(grain) > most_bars) grain = std::max(1.25 * grain, 1e-5 * length);
  return grain;
}

/// Of the lanes that have spans, each process's together.
std::vector<int> lanes_to_draw(const Trace& trace, const std::vector<SpanRow>& rows) {
  std::vector<int> lanes;
  for (int lane = 0; lane < std::ssize(rows); ++lane) {
    if (!rows[lane].empty()) lanes.push_back(lane);
  }
  const auto process_of = [&](int lane) {
    return std::ranges::find(trace.lanes, trace.lanes[lane].process, &Trace::Lane::process) -
           trace.lanes.begin();
  };
  std::ranges::stable_sort(lanes, {}, process_of);
  if (lanes.size() <= most_lanes) return lanes;

  std::vector<int> kept;
  std::vector<int> others;
  for (const int lane : lanes) {
    if (process_of(lane) == 0 || trace.lanes[lane].process == "all ranks") {
      kept.push_back(lane);
    } else if (trace.lanes[lane].name == "compute stream") {
      others.push_back(lane);
    }
  }
  const std::size_t count = std::min(others.size(), most_lanes);
  for (std::size_t index = 1; index <= count; ++index)
    kept.push_back(others[index * others.size() / count - 1]);
  std::ranges::stable_sort(kept, {}, process_of);
  return kept;
}

Node lane_node(const Trace::Lane& lane, const std::vector<TimelineBar>& bars) {
  Node::List items;
  items.reserve(bars.size());
  for (const TimelineBar& bar : bars) {
    items.emplace_back(Node::List{short_seconds(bar.start), short_seconds(bar.end),
                                  bar.longest->name, name_of(bar.longest->cause), bar.spans});
  }
  return Node::Map{{"process", lane.process}, {"name", lane.name}, {"bars", std::move(items)}};
}

}  // namespace

Node timeline_node(const StepPicture& step) {
  const Trace& trace = step.trace;
  std::vector<SpanRow> by_lane(trace.lanes.size());
  SpanRow critical;
  for (const Trace::Span& span : trace.spans) {
    by_lane.at(span.lane).push_back(&span);
    if (span.critical) critical.push_back(&span);
  }
  std::ranges::sort(critical, {}, [](const Trace::Span* span) { return span->start.value(); });
  const Seconds length = critical.empty() ? Seconds{} : critical.back()->end;

  std::vector<Trace::Lane> lanes{{"", "the step waits for"}};
  std::vector<SpanRow> rows{critical};
  for (const int lane : lanes_to_draw(trace, by_lane)) {
    lanes.push_back(trace.lanes[lane]);
    rows.push_back(by_lane[lane]);
  }
  const auto in_use =
      std::ranges::count_if(by_lane, [](const SpanRow& row) { return !row.empty(); });
  const Seconds grain = grain_for(rows, length);
  Node::List items;
  items.reserve(rows.size());
  for (std::size_t index = 0; index < rows.size(); ++index)
    items.push_back(lane_node(lanes[index], bars_of(rows[index], grain)));

  return Node::Map{{"length", length.value()},
                   {"lanes", std::move(items)},
                   {"lanes_left_out", static_cast<int>(in_use + 1 - std::ssize(rows))},
                   {"grain", grain.value()},
                   {"repeated", Node::List{step.repeated.low.value(), step.repeated.high.value()}},
                   {"repeats", step.repeats},
                   {"micro_batches", step.micro_batches},
                   {"has_exchanges", step.has_exchanges}};
}

Node memory_levels_node(const std::vector<MemoryLevel>& levels) {
  Node::List items;
  const auto add = [&](const MemoryLevel& level) {
    const auto whole = [](Bytes size) { return std::round(size.value()); };
    items.emplace_back(Node::List{short_seconds(level.time), whole(level.weights),
                                  whole(level.optimizer), whole(level.buffers),
                                  whole(level.gradients), whole(level.activations)});
  };
  const auto total = [](const MemoryLevel& level) { return level.total().value(); };
  const double stretches = memory_stretches / levels.back().time.value();
  for (auto first = levels.begin(); first != levels.end();) {
    const auto end = std::find_if(first, levels.end(), [&](const MemoryLevel& level) {
      return std::floor(level.time.value() * stretches) >
             std::floor(first->time.value() * stretches);
    });
    const auto [least, most] = std::ranges::minmax_element(first, end, {}, total);
    for (auto each = first; each != end; ++each) {
      if (each == first || each == least || each == most || each + 1 == end) add(*each);
    }
    first = end;
  }
  return items;
}

}  // namespace stepsim::formats
