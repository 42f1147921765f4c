#include "cli/request_flags.hpp"

#include <algorithm>
#include <array>
#include <memory>

#include "formats/quantity.hpp"
#include "report/key_reference.hpp"

namespace stepsim::cli {
namespace {

using commands::Request;

/// A flag that stands for `--set KEY=VALUE`.
struct ShortFlag {
  const char* name;
  std::string_view key;
  const char* placeholder;
};

constexpr auto short_flags = std::to_array<ShortFlag>({
    {"--model", "model", "MODEL"},
    {"--gpu", "cluster.gpu", "GPU"},
    {"--gpus", "cluster.gpus_per_node", "N"},
    {"--nodes", "cluster.nodes", "N"},
    {"--nvlink", "cluster.nvlink", "KIND"},
    {"--pcie", "cluster.pcie", "SLOT"},
    {"--network", "cluster.network.kind", "KIND"},
    {"--network-speed", "cluster.network.speed", "RATE"},
    {"--framework", "training.framework", "NAME"},
    {"--strategy", "training.strategy", "NAME"},
    {"--tensor-parallel", "training.tensor_parallel", "N"},
    {"--pipeline-parallel", "training.pipeline_parallel", "N"},
    {"--context-parallel", "training.context_parallel", "N"},
    {"--expert-parallel", "training.expert_parallel", "N"},
    {"--micro-batch", "training.micro_batch", "N"},
    {"--grad-accum", "training.grad_accum", "N"},
    {"--seq-len", "training.seq_len", "N"},
    {"--precision", "training.precision", "NAME"},
    {"--attention", "training.attention", "NAME"},
    {"--checkpointing", "training.checkpointing", "MODE"},
    {"--optimizer", "training.optimizer", "NAME"},
    {"--quantization", "training.quantization", "NAME"},
    {"--samples", "data.samples", "N"},
    {"--epochs", "data.epochs", "N"},
    {"--max-steps", "training.max_steps", "N"},
    {"--op", "collective.op", "NAME"},
    {"--bytes", "collective.bytes", "SIZE"},
});

bool applies(std::string_view key, Subject subject) {
  if (key.starts_with("cluster")) return true;
  return subject == (key.starts_with("collective") ? Subject::collective : Subject::job);
}

formats::Change change_of(const ShortFlag& flag, const std::string& value) {
  // A path may hold characters that mean something in YAML.
  if (flag.key == "model" && !value.starts_with('{'))
    return {"model", formats::Node(value).at(formats::Place::named(flag.name))};
  return formats::parse_change(std::string(flag.key) + '=' + value, flag.name);
}

void add_short_flags(std::vector<Flag>& flags, Subject subject, Request& request) {
  static const std::vector<report::KeyEntry> keys = report::key_entries();
  for (const ShortFlag& flag : short_flags) {
    if (!applies(flag.key, subject)) continue;
    const report::KeyEntry& key = *std::ranges::find(keys, flag.key, &report::KeyEntry::name);
    const bool has_choices = key.name != "model" && key.values.find(',') != std::string::npos;
    flags.push_back(
        {flag.name, flag.placeholder, has_choices ? key.values : key.help,
         [&](const std::string& value) { request.changes.push_back(change_of(flag, value)); }});
  }
}

void take_lora(Request& request, const std::string& rank) {
  request.changes.push_back(formats::parse_change("training.peft.method=lora", "--lora"));
  if (rank.empty()) return;
  if (request.files.empty() && !formats::parse_number(rank)) {
    request.files.push_back(rank);  // As in `--lora job.yaml`.
  } else {
    request.changes.push_back(formats::parse_change("training.peft.rank=" + rank, "--lora"));
  }
}

void add_job_flags(std::vector<Flag>& flags, Request& request) {
  flags.insert(flags.end(),
               {
                   {"--lora", "[RANK]", "Train LoRA adapters, of this rank if one is given",
                    [&](const std::string& rank) { take_lora(request, rank); }},
                   {"--observed", "RUN",
                    "A real run to anchor on: 1.9s, 1.8it/s, 3.5h/epoch, 12h/run, 13GiB, or "
                    "several of these and its changes, as in 'nodes=2 12h/run'; or a line "
                    "of its progress bar, its log or its trainer_state.json; may be repeated",
                    into(request.observed)},
                   {"--dataset", "FILE",
                    "Estimate the texts' lengths and number from a JSON or JSON Lines file of any "
                    "size; may be repeated",
                    into(request.datasets)},
                   {"--fetch", "",
                    "Download the config.json of a model that is not known here, from HF_ENDPOINT "
                    "and with HF_TOKEN",
                    into(request.fetch)},
               });
}

}  // namespace

Command about(Subject subject, Command command,
              std::function<commands::Answer(const Request&)> work) {
  const auto kept = std::make_shared<Request>();
  Request& request = *kept;
  std::vector<Flag>& flags = command.flags;
  flags.insert(
      flags.end(),
      {
          {"FILE", "FILE...",
           subject == Subject::job
               ? "A scenario (YAML or JSON, or a list), or a job's own script and configs; - is "
                 "standard input"
               : "A scenario or a list of them, in YAML or JSON; - is standard input",
           into(request.files)},
          {"--machine", "PROFILE", "A profile from `calibrate`, or a preset of `list machines`",
           into(request.machine)},
      });
  add_short_flags(flags, subject, request);
  if (subject == Subject::job) add_job_flags(flags, request);
  // Flags are taken in the order of their declaration, so --set beats the short ones.
  flags.insert(flags.end(),
               {
                   {"--set", "KEY=VALUE", "Change any key of the scenario; may be repeated",
                    [&](const std::string& text) {
                      request.changes.push_back(formats::parse_change(text, "--set"));
                    }},

               });

  command.run = [kept, work = std::move(work)](const commands::Context& context) {
    static_cast<commands::Context&>(*kept) = context;
    return work(*kept);
  };
  return command;
}

}  // namespace stepsim::cli
