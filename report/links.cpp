#include <fmt/format.h>

#include "core/names.hpp"
#include "core/quantity_text.hpp"
#include "report/answers.hpp"
#include "report/phrases.hpp"

namespace stepsim::report {

std::string collective_text(const CollectiveResult& result, Colour colour) {
  CollectiveScenario scenario = result.scenario;
  Page page(colour);
  page.answer(fmt::format("One {} of {} takes {} on {}.", name_of(*scenario.op),
                          text_of(*scenario.bytes), text_of(result.time),
                          cluster_text(scenario.cluster)));
  page.gap();
  page.table({
      {"algbw", text_of(result.algorithm_bandwidth) + " (size over time)"},
      {"busbw", text_of(result.bus_bandwidth) + " (the figure to hold against a link's speed)"},
      {"Algorithm", result.algorithm},
      {"Limited by", result.limited_by},
  });
  add_notes_and_assumptions(page, result.notes, keys_of(scenario));
  return page.text();
}

std::string topology_text(Cluster cluster, const std::string& drawing,
                          const std::vector<std::string>& notes, Colour colour) {
  Page page(colour);
  page.answer(fmt::format("The job runs on {}.", cluster_text(cluster)));
  page.gap();
  page.verbatim(drawing);
  add_notes_and_assumptions(page, notes, keys_of(cluster));
  return page.text();
}

}  // namespace stepsim::report
