#include "formats/trace.hpp"

#include <cmath>
#include <map>
#include <vector>

#include "core/names.hpp"
#include "formats/json.hpp"

namespace stepsim::formats {
namespace {

/// Viewers keep whole nanoseconds. Rounding both ends alike keeps adjacent spans from overlapping.
double nanoseconds(Seconds time) { return std::round(time.value() * 1e9); }

}  // namespace

std::string trace_text(const Trace& trace) {
  std::string events;
  const auto add = [&](Node::Map event) {
    events += events.empty() ? "\n" : ",\n";
    events += json_text(std::move(event), Layout::one_line);
  };

  // Perfetto reserves the id 0, and takes a thread with its process's id for the main one.
  const int first_thread = static_cast<int>(trace.lanes.size()) + 1;
  std::map<std::string, int> processes;
  std::vector<int> process_of;
  for (const Trace::Lane& lane : trace.lanes) {
    const auto [entry, is_new] = processes.emplace(lane.process, processes.size() + 1);
    const int process = entry->second;
    if (is_new) {
      add({{"ph", "M"},
           {"name", "process_name"},
           {"pid", process},
           {"args", Node::Map{{"name", lane.process}}}});
    }
    add({{"ph", "M"},
         {"name", "thread_name"},
         {"pid", process},
         {"tid", first_thread + static_cast<int>(process_of.size())},
         {"args", Node::Map{{"name", lane.name}}}});
    process_of.push_back(process);
  }

  for (const Trace::Span& span : trace.spans) {
    add({{"ph", "X"},
         {"name", span.name},
         {"cat", name_of(span.cause)},
         {"pid", process_of.at(span.lane)},
         {"tid", first_thread + span.lane},
         {"ts", nanoseconds(span.start) / 1e3},
         {"dur", (nanoseconds(span.end) - nanoseconds(span.start)) / 1e3},
         {"args", Node::Map{{"critical", span.critical}}}});
  }
  for (const Trace::MemorySample& sample : trace.memory) {
    add({{"ph", "C"},
         {"name", "allocated"},
         {"pid", process_of.at(sample.lane)},
         {"ts", nanoseconds(sample.time) / 1e3},
         {"args", Node::Map{{"GiB", sample.allocated / gib}}}});
  }
  return R"({"displayTimeUnit":"ms","traceEvents":[)" + events + "\n]}\n";
}

}  // namespace stepsim::formats
