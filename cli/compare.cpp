#include "commands/compare.hpp"

#include "cli/commands.hpp"
#include "cli/request_flags.hpp"

namespace stepsim::cli {
namespace {

struct Given {
  commands::CompareOptions options;
  std::vector<formats::Change> prices;
};

/// A flag that stands for `--set prices.KEY=AMOUNT`.
Flag price_flag(Given& given, const char* name, const char* key, const char* help) {
  return {name, "AMOUNT", help, [&given, name, key](const std::string& amount) {
            given.prices.push_back({key, formats::Node(amount).at(formats::Place::named(name))});
          }};
}

void take_sweep(commands::CompareOptions& options, const std::string& text) {
  if (options.sweep) {
    throw InputError("", "is given twice", "sweep one key, and give the other's values with --with",
                     "--sweep");
  }
  options.sweep = text;
}

}  // namespace

Command compare() {
  const auto given = std::make_shared<Given>();
  commands::CompareOptions& options = given->options;
  return about(
      Subject::job,
      {.name = "compare",
       .help = "Say whether other hardware or settings are worth it",
       .flags = {{"--with", "CHANGES", "One option, as 'KEY=VALUE KEY=VALUE'; may be repeated",
                  into(options.alternatives)},
                 {"--sweep", "KEY=A..B",
                  "Take each option through a range or a list A,B,C, and find where it breaks even",
                  [&options](const std::string& text) { take_sweep(options, text); }},
                 {"--replan", "", "Give each side its best settings", into(options.replan)},
                 {"--methods", "",
                  "Answer for QLoRA, LoRA and full tuning, each at its best; the default where no "
                  "training setting is given",
                  into(options.methods)},
                 {"--global-batch", "N",
                  "Give each side its best settings for this many samples a step",
                  into(options.global_batch)},
                 {"--as-stated", "", "Search for no better settings", into(options.as_stated)},
                 price_flag(*given, "--price", "prices.purchase", "What an option costs to buy"),
                 price_flag(*given, "--price-per-hour", "prices.hourly", "The rent of a node"),
                 price_flag(*given, "--price-per-gpu-hour", "prices.per_gpu_hour",
                            "The rent of a GPU"),
                 price_flag(*given, "--price-per-kwh", "prices.per_kwh", "What electricity costs"),
                 price_flag(*given, "--hour-worth", "prices.per_hour_saved",
                            "What finishing an hour sooner is worth to you")},
       .examples =
           R"(stepsim compare --model llama-2-7b --gpu 3090 --gpus 2 --with cluster.nvlink=pairs
stepsim compare job.yaml --with nodes=2 --sweep network.speed=1Gbit/s..400Gbit/s
stepsim compare job.yaml --with 'gpu=4090 price=1600' --replan --price-per-kwh 0.3 --hour-worth 2)"},
      [given](commands::Request request) {
        request.changes.insert(request.changes.begin(), given->prices.begin(), given->prices.end());
        return commands::compare(request, given->options);
      });
}

}  // namespace stepsim::cli
