#include "commands/sweep.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "commands/simulate.hpp"
#include "planner/compare/on_all_cores.hpp"
#include "report/error.hpp"

namespace stepsim::commands {
namespace {

constexpr double most_sweep_rows = 1e6;

struct SweptScenario {
  std::size_t request = 0;
  Input input;
};

std::vector<SweptScenario> swept_scenarios(std::span<const Request> requests) {
  std::vector<SweptScenario> scenarios;
  for (std::size_t index = 0; index < requests.size(); ++index) {
    const Input input = read_input(requests[index]);
    if (const formats::Node::List* const list = input.scenario.list()) {
      for (const formats::Node& scenario : *list) scenarios.push_back({index, {scenario}});
    } else {
      scenarios.push_back({index, input});
    }
  }
  return scenarios;
}

std::size_t count_grid_points(std::span<const Axis> grid, std::size_t scenarios) {
  double points = 1;
  for (const Axis& axis : grid) points *= static_cast<double>(axis.size());
  if (points * static_cast<double>(std::max<std::size_t>(scenarios, 1)) > most_sweep_rows) {
    throw InputError("", fmt::format("a sweep may have {:.0f} rows at most", most_sweep_rows),
                     "split it into several");
  }
  return static_cast<std::size_t>(points);
}

void move_to_point(Request& request, std::span<const Axis> grid, std::size_t point,
                   std::size_t points) {
  for (const Axis& axis : grid) {
    points /= axis.size();
    const std::vector<formats::Change>& changes = axis[point / points];
    request.changes.insert(request.changes.end(), changes.begin(), changes.end());
    point %= points;
  }
}

void fill_sweep_row(SweepRow& row, const Request& request) {
  try {
    row.answer = simulate(request, {});
    row.answer.html = nullptr;  // It would keep far more than the result alive.
  } catch (const InputError& error) {
    row.error = error;
  } catch (const Interrupted&) {
    throw;
  } catch (const std::exception& error) {
    row.error = InputError("", report::failure_text(error), "");
  }
}

}  // namespace

std::vector<SweepRow> sweep(std::span<const Request> requests, std::span<const Axis> grid,
                            const Progress& progress) {
  const std::vector<SweptScenario> scenarios = swept_scenarios(requests);
  const std::size_t points = count_grid_points(grid, scenarios.size());
  std::vector<SweepRow> rows(scenarios.size() * points);
  const auto fill = [&](std::size_t index, const Progress& inner) {
    const SweptScenario& scenario = scenarios[index / points];
    Request request = requests[scenario.request];
    request.input = scenario.input;
    request.progress = inner;
    move_to_point(request, grid, index % points, points);
    rows[index].request = scenario.request;
    fill_sweep_row(rows[index], request);
  };
  if (std::ranges::any_of(requests, &Request::fetch)) {
    // Two downloads of one model would write the same file.
    for (std::size_t index = 0; index < rows.size(); ++index) {
      progress("scenarios", static_cast<double>(index) / static_cast<double>(rows.size()));
      fill(index, progress);
    }
  } else {
    planner::on_all_cores(rows.size(), "scenarios", progress, fill);
  }
  return rows;
}

}  // namespace stepsim::commands
