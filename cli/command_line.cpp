// The only file that knows CLI11.

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <iostream>

#include "cli/commands.hpp"
#include "cli/flags.hpp"
#include "formats/field.hpp"
#include "formats/quantity.hpp"

namespace stepsim::cli {
namespace {

constexpr const char* examples = R"(Examples:
  stepsim simulate examples/llama-13b-two-nodes.yaml
  stepsim simulate --model llama-2-7b --gpu 4090 --gpus 2 --lora 16 --seq-len 1024
  stepsim simulate --model gpt2 --machine dgx-a100 --set training.compile=true --json
  stepsim compare --model gpt2 --gpu 3090 --gpus 2 --observed 0.15s --with cluster.nvlink=pairs
  stepsim collective --gpu rtx-3090 --gpus 4 --op all_reduce --bytes 1GiB
  stepsim topology --gpu rtx-3090 --gpus 4 --nvlink '[[0,1]]'
  stepsim list gpus

`stepsim COMMAND --help` shows a command's flags, and `stepsim list keys` what --set can change.
Exit status: 0 answered (also when the job does not fit), 2 bad input, 1 anything else.)";

constexpr std::size_t help_column = 26;

/// Keeps an option's help within the page.
std::string wrapped(const std::string& help) {
  report::Page page(report::Colour::off);
  page.paragraph(help, help_column);
  std::string text = page.text();
  for (std::size_t at = 0; at < text.size(); at = text.find('\n', at) + 1)
    text.erase(at, help_column);
  text.pop_back();
  return text;
}

class CommandLine {
 public:
  CommandLine() {
    app_.get_formatter()->column_width(help_column);
    app_.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
    app_.set_version_flag("--version", "stepsim " STEPSIM_VERSION);
    app_.footer(examples)->allow_extras()->require_subcommand(0, 1);
    add_general_flags(app_);

    CLI::App& job =
        add_command("simulate", "Predict a training job's step time and memory", simulate);
    add_job(job);
    add_text(job, "--trace", options_.trace, "FILE",
             "Write the step's timeline, for ui.perfetto.dev");

    CLI::App& what_if =
        add_command("compare", "Say what a change of hardware or settings would gain", compare);
    add_repeated(what_if, "--with", options_.alternatives, "CHANGES",
                 "One option, as 'KEY=VALUE KEY=VALUE'; may be repeated");
    add_job(what_if);

    add_scenario(add_command("collective", "Predict the time of one NCCL collective", collective),
                 {"cluster", "collective"});
    add_scenario(add_command("topology", "Draw a machine and its links", draw_topology),
                 {"cluster"});

    CLI::App& catalogs =
        add_command("list", "Show the known GPUs, machines and models, or the keys", list);
    catalogs.add_option("TOPIC", options_.topic, "gpus, machines, models or keys")->type_name("");
    catalogs.add_flag("--markdown", options_.markdown,
                      "Print the keys as the tables of docs/scenario.md");
  }

  Status run(int count, const char* const* arguments) {
    try {
      app_.parse(count, arguments);
    } catch (const CLI::Success& request) {
      app_.exit(request);
      return Status::answered;
    } catch (const CLI::ParseError& error) {
      throw InputError("", error.what(), "`stepsim --help` shows examples");
    }
    refuse_leftovers();
    if (!command_) {
      std::cerr << app_.help();
      return Status::bad_input;
    }
    add_lora();
    for (const std::string& text : assignments_)
      options_.changes.push_back(formats::parse_change(text, "--set"));
    const char* const no_colour = std::getenv("NO_COLOR");
    if (isatty(STDOUT_FILENO) && !(no_colour && *no_colour)) options_.colour = report::Colour::on;
    return command_(options_);
  }

 private:
  using Command = Status (*)(const Options&);

  static void add_text(CLI::App& app, const std::string& name, std::optional<std::string>& text,
                       const std::string& placeholder, const std::string& help) {
    app.add_option_function<std::string>(
           name, [&text](const std::string& value) { text = value; }, help)
        ->type_name(placeholder);
  }

  static void add_repeated(CLI::App& app, const std::string& name, std::vector<std::string>& texts,
                           const std::string& placeholder, const std::string& help) {
    // One at a time, or CLI11 would take a value in brackets for a list.
    app.add_option_function<std::string>(
           name, [&texts](const std::string& value) { texts.push_back(value); }, help)
        ->type_name(placeholder)
        ->trigger_on_parse();
  }

  void add_general_flags(CLI::App& app) {
    app.add_flag("--json", options_.json, "Print JSON instead of text");
    add_text(app, "--constants", options_.constants, "DIR",
             "Read the model's constants from a copy of data/constants/");
  }

  CLI::App& add_command(const std::string& name, const std::string& help, Command command) {
    CLI::App& app = *app_.add_subcommand(name, help);
    app.callback([this, command] { command_ = command; });
    add_general_flags(app);
    return app;
  }

  void add_scenario(CLI::App& app, std::initializer_list<std::string_view> sections) {
    add_text(app, "FILE", options_.file, "",
             "A scenario or a list of them, in YAML or JSON; - is standard input");
    add_repeated(app, "--set", assignments_, "KEY=VALUE",
                 "Change any key of the scenario; may be repeated");
    add_text(app, "--machine", options_.machine, "NAME",
             "Take the cluster from a preset of `stepsim list machines`");
    for (const std::string_view section : sections) {
      for (const ShortFlag& flag : short_flags(section)) {
        const auto add = [this, flag](const std::string& value) {
          options_.changes.push_back(change_of(flag, value));
        };
        app.add_option_function<std::string>(flag.name, add, wrapped(flag.help))
            ->type_name(flag.placeholder);
      }
    }
  }

  void add_job(CLI::App& app) {
    add_scenario(app, {"model", "cluster", "training", "data"});
    app.add_option("--lora", lora_rank_, "Train LoRA adapters, of this rank if one is given")
        ->expected(0, 1)
        ->option_text("[RANK]");
    add_repeated(
        app, "--observed", options_.observed, "RUN",
        wrapped("A real run to anchor on: 1.9s, 1.8it/s, 3.5h/epoch, 12h/run, 13GiB, or several "
                "of these and its changes, as in 'nodes=2 12h/run'; may be repeated"));
  }

  void add_lora() {
    const CLI::Option* const lora = app_.get_subcommands().front()->get_option_no_throw("--lora");
    if (!lora || lora->count() == 0) return;
    options_.changes.push_back(formats::parse_change("training.peft.method=lora", "--lora"));
    if (lora_rank_.empty()) return;
    if (!options_.file && !formats::parse_number(lora_rank_)) {
      options_.file = lora_rank_;  // As in `--lora job.yaml`.
    } else {
      options_.changes.push_back(
          formats::parse_change("training.peft.rank=" + lora_rank_, "--lora"));
    }
  }

  void refuse_leftovers() const {
    std::vector<std::string> leftovers = app_.remaining(true);
    std::erase(leftovers, "--");
    if (leftovers.empty()) return;
    const std::string word = leftovers.front().substr(0, leftovers.front().find('='));
    const CLI::App& app = command_ ? *app_.get_subcommands().front() : app_;
    const std::string help =
        command_ ? "`stepsim " + app.get_name() + " --help`" : "`stepsim --help`";

    std::vector<std::string> known;
    if (word.starts_with('-')) {
      for (const CLI::Option* option : app.get_options()) known.push_back(option->get_name());
      refuse(word, "is not a known flag", known, help + " shows them all");
    }
    if (command_)
      refuse(leftovers.front(), "is one argument too many", {},
             "give one FILE, and --set before each KEY=VALUE");
    for (const CLI::App* command : app.get_subcommands({})) known.push_back(command->get_name());
    refuse(word, "is not a command", known, help + " shows them all");
  }

  [[noreturn]] static void refuse(const std::string& word, const std::string& problem,
                                  const std::vector<std::string>& known, const std::string& fix) {
    const std::vector<std::string_view> candidates(known.begin(), known.end());
    throw InputError("", formats::quote(word) + ' ' + problem,
                     formats::suggestion(word, candidates, fix));
  }

  CLI::App app_{"Predicts the step time and memory of a PyTorch training job, without a GPU.",
                "stepsim"};
  Options options_;
  Command command_ = nullptr;
  std::vector<std::string> assignments_;
  std::string lora_rank_;
};

}  // namespace

Status run(int count, const char* const* arguments) { return CommandLine().run(count, arguments); }

}  // namespace stepsim::cli
