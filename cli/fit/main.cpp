// Refits the constants of a folder in place. Unless LEFT_OUT is "-", it also predicts each team's
// training runs by a fit without that team, and writes those times for validation/tools/score.

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <exception>
#include <set>
#include <string>
#include <vector>

#include "estimate/fit.hpp"
#include "formats/constants.hpp"
#include "formats/files.hpp"
#include "formats/json.hpp"
#include "formats/measurements.hpp"

namespace stepsim::cli {
namespace {

formats::Node left_out_predictions(const estimate::Fit& fit) {
  const auto is_training = [](const Measurement& run) {
    return std::holds_alternative<Scenario>(run.scenario);
  };
  std::set<std::string> teams;
  for (const Measurement& run : fit.runs()) {
    if (is_training(run)) teams.insert(run.team);
  }
  formats::Node::Map times;
  for (const std::string& team : teams) {
    const Parameters parameters = fit.without(team);
    for (const Measurement& run : fit.runs()) {
      if (run.team != team || !is_training(run)) continue;
      if (const auto miss = estimate::miss_of(run, parameters))
        times.emplace_back(run.name, miss->predicted.value());
    }
  }
  return times;
}

void refit(const std::vector<std::string>& arguments) {
  const std::string& folder = arguments[0];
  const int rounds = std::max(1, std::stoi(arguments[1]));
  const std::string& left_out = arguments[2];
  std::vector<Measurement> runs;
  for (std::size_t file = 3; file < arguments.size(); ++file) {
    std::ranges::move(formats::read_measurements(arguments[file]), std::back_inserter(runs));
  }

  estimate::Fit fit(std::move(runs), formats::read_knowledge(folder));
  fmt::print(stderr, "{} runs, cost {:.2f}\n", fit.runs().size(), fit.cost());
  for (int round = 1; round <= rounds; ++round) {
    fit.improve();
    fmt::print(stderr, "round {}: cost {:.2f}\n", round, fit.cost());
  }
  formats::write_constants(folder, fit.parameters());
  if (left_out != "-") formats::write_file(left_out, formats::json_text(left_out_predictions(fit)));
}

}  // namespace
}  // namespace stepsim::cli

int main(int count, char** arguments) {
  if (count < 5) {
    std::fputs("usage: stepsim-fit CONSTANTS_FOLDER ROUNDS LEFT_OUT.json MEASUREMENTS.json...\n",
               stderr);
    return 2;
  }
  try {
    stepsim::cli::refit({arguments + 1, arguments + count});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
