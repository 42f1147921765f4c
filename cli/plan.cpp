#include "commands/plan.hpp"

#include <algorithm>
#include <memory>

#include "cli/commands.hpp"
#include "cli/request_flags.hpp"

namespace stepsim::cli {

Command plan() {
  const auto options = std::make_shared<commands::PlanOptions>();
  const auto changes = std::make_shared<std::vector<formats::Change>>();
  // A flag that stands for `--set plan.KEY=VALUE`.
  const auto short_flag = [&](const std::string& name, const char* placeholder, const char* help) {
    std::string key = name.substr(2);
    std::ranges::replace(key, '-', '_');
    return Flag{name, placeholder, help, [changes, name, key](const std::string& value) {
                  changes->push_back(formats::parse_change("plan." + key + '=' + value, name));
                }};
  };
  return about(
      Subject::job,
      {.name = "plan",
       .help = "Find the best GPUs and settings for a job, and write its launch files",
       .flags =
           {short_flag("--goal", "GOAL", "time, cost, or gpus: the fewest that meet the deadline"),
            short_flag("--global-batch", "N", "Samples a step, or a range as in 64..256"),
            short_flag("--deadline", "TIME", "The longest that the whole job may take, as in 12h"),
            short_flag("--budget", "AMOUNT", "The most that it may cost"),
            short_flag("--price-per-hour", "AMOUNT", "The rent of one node"),
            short_flag("--price-per-gpu-hour", "AMOUNT", "The rent of one GPU"),
            short_flag("--price-per-kwh", "AMOUNT", "The price of electricity"),
            short_flag("--hours-per-month", "N", "How much a bought machine would be used"),
            short_flag("--headroom", "SHARE", "The memory kept spare; 10% if left out"),
            {"--keep", "KEY", "Leave this setting of the job's own files alone; may be repeated",
             into(options->keep)},
            {"--exhaustive", "", "Simulate every candidate", into(options->exhaustive)},
            {"--emit", "DIR", "Write the best plan's config files and launch command there",
             into(options->emit)},
            {"--script", "PATH", "The training script that those launch; train.py if left out",
             into(options->script)},
            {"--force", "", "Let --emit replace files", into(options->force)}},
       .examples = R"(stepsim plan --model llama-3-8b --gpu 4090 --gpus 8 --global-batch 128
stepsim plan --model gpt2 --gpu a100 --gpus 8 --samples 1e6 --goal gpus --deadline 2h)"},
      [options, changes](commands::Request request) {
        request.changes.insert(request.changes.begin(), changes->begin(), changes->end());
        return commands::plan(request, *options);
      });
}

}  // namespace stepsim::cli
