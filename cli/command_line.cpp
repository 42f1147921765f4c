// The only file that knows CLI11.

#include "cli/command_line.hpp"

#include <CLI/CLI.hpp>
#include <array>
#include <iostream>

#include "core/error.hpp"
#include "core/words.hpp"
#include "formats/field.hpp"

namespace stepsim::cli {
namespace {

constexpr const char* ending = R"(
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

std::string examples_text(const std::vector<std::string>& lines) {
  return "Examples:\n  " + joined(lines, "\n  ") + '\n';
}

void add_flag(CLI::App& app, const Flag& flag) {
  const std::string help = wrapped(flag.help);
  const bool positional = !flag.name.starts_with('-');
  if (!positional && flag.placeholder.empty()) {
    app.add_flag_callback(
        flag.name, [&flag] { flag.take(""); }, help);
    return;
  }
  const auto take_each = [&flag](const CLI::results_t& values) {
    for (const std::string& value : values) flag.take(value);
    return true;
  };
  CLI::Option& option = *app.add_option(flag.name, take_each, help)
                             ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
                             ->option_text(positional ? " " : flag.placeholder);
  if (flag.placeholder.ends_with("...")) option.expected(1, -1)->allow_extra_args();
  if (flag.placeholder.starts_with('[')) option.expected(0, 1);
}

[[noreturn]] void refuse(const std::string& word, const std::string& problem,
                         const std::vector<std::string>& known, const std::string& fix) {
  const std::vector<std::string_view> candidates(known.begin(), known.end());
  throw InputError("", formats::quote(word) + ' ' + problem,
                   formats::suggestion(word, candidates, fix));
}

/// What other tools call our flags.
constexpr auto usual_flags = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"--batch-size", "--micro-batch for one GPU's pass, and --grad-accum for the passes"},
    {"--batch", "--micro-batch for one GPU's pass, and --grad-accum for the passes"},
    {"--global-batch",
     "--grad-accum: the global batch is that x --micro-batch x the data-parallel ranks"},
    {"--tp", "--tensor-parallel"},
    {"--pp", "--pipeline-parallel"},
    {"--cp", "--context-parallel"},
    {"--ep", "--expert-parallel"},
});

void refuse_leftovers(const CLI::App& program) {
  std::vector<std::string> leftovers = program.remaining(true);
  std::erase(leftovers, "--");
  if (leftovers.empty()) return;
  const std::string word = leftovers.front().substr(0, leftovers.front().find('='));
  const bool has_command = !program.get_subcommands().empty();
  const CLI::App& app = has_command ? *program.get_subcommands().front() : program;
  const std::string help =
      has_command ? "`stepsim " + app.get_name() + " --help`" : "`stepsim --help`";

  std::vector<std::string> known;
  if (word.starts_with('-')) {
    for (const CLI::Option* option : app.get_options()) known.push_back(option->get_name());
    for (const auto& [usual, ours] : usual_flags) {
      if (word == usual && app.get_option_no_throw("--micro-batch"))
        throw InputError("", formats::quote(word) + " is not a known flag",
                         "give " + std::string(ours));
    }
    refuse(word, "is not a known flag", known, help + " shows them all");
  }
  if (has_command) refuse(leftovers.front(), "is one argument too many", {}, "see " + help);
  for (const CLI::App* command : app.get_subcommands({})) known.push_back(command->get_name());
  refuse(word, "is not a command", known, help + " shows them all");
}

}  // namespace

Call parse(std::span<const Command> commands, int count, const char* const* arguments) {
  Call call;
  const std::vector<Flag> general{
      {"--json", "", "Print JSON instead of text", into(call.json)},
      {"--constants", "DIR", "Read the model's constants from a copy of data/constants/",
       into(call.context.constants)}};
  CLI::App program{"Predicts the step time and memory of a PyTorch training job, without a GPU.",
                   "stepsim"};
  program.get_formatter()->column_width(help_column);
  program.set_version_flag("--version", "stepsim " STEPSIM_VERSION);
  program.allow_extras()->require_subcommand(0, 1);
  for (const Flag& flag : general) add_flag(program, flag);

  std::vector<std::string> first_examples;
  for (const Command& command : commands) {
    CLI::App& app = *program.add_subcommand(command.name, command.help);
    app.callback([&] { call.command = &command; });
    for (const Flag& flag : general) add_flag(app, flag);
    for (const Flag& flag : command.flags) add_flag(app, flag);
    const std::vector<std::string> examples = split(command.examples, "\n");
    app.footer(examples_text(examples));
    first_examples.push_back(examples.front());
  }
  program.footer(examples_text(first_examples) + ending);

  try {
    program.parse(count, arguments);
  } catch (const CLI::Success& request) {
    program.exit(request);
    return {};
  } catch (const CLI::ParseError& error) {
    throw InputError("", error.what(), "`stepsim --help` shows examples");
  }
  refuse_leftovers(program);
  if (!call.command) {
    std::cerr << program.help();
    call.status = commands::Status::bad_input;
  }
  return call;
}

}  // namespace stepsim::cli
