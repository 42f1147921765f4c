#include <utility>

#include "formats/shell/shell.hpp"

namespace stepsim::formats::shell {
namespace {

using Kind = Command::Kind;

constexpr std::size_t most_letters = 4'000'000;
constexpr std::size_t command_cost = 8;

}  // namespace

Truth negated(Truth truth) {
  return truth == Truth::yes || truth == Truth::no ? truth_of(truth == Truth::no) : Truth::unknown;
}

Script follow(const Sources::File& file, Sources& sources, const Environment& environment,
              int gpus) {
  return Shell(sources, gpus).follow(file, environment);
}

Script Shell::follow(const Sources::File& file, const Environment& environment) {
  for (const auto& [name, value] : environment) {
    set(name, value);
    state_.variables[name].exported = true;
  }
  state_.folder = folder_of(full_path(file.path));
  state_.arguments = {text_of(full_path(file.path))};
  run_file(file, {});
  return std::move(script_);
}

// A level of the script takes up to four of these, as in a sequence, a chain and a command.
Shell::Level::Level(Shell& shell, View where) : shell_(shell) {
  if (!where.empty() && where.front().at != 0) shell.address_ = where.front().at;
  const Letter here{.at = shell.address_};
  check_depth((shell.depth_ + 1) / 4, {&here, 1}, shell.sources_);
  shell.spend(command_cost);
  ++shell.depth_;
}

void Shell::spend(std::size_t letters) {
  spent_ += letters;
  const Sources::File& last = sources_.files().back();
  if (spent_ <= most_letters + 16 * (last.first + last.text.size())) return;
  sources_.refuse(address_, "the script expands to too much text, or loops for too long",
                  "give a script with only the training command and its variables");
}

Shell::State Shell::snapshot() {
  for (const auto& [name, variable] : state_.variables) {
    spend(1 + name.size() / 8);
    for (const std::string& key : variable.keys) spend(1 + key.size());
  }
  for (const Text& argument : state_.arguments) spend(1 + argument.size());
  return state_;
}

Truth Shell::in_subshell(const std::function<Truth()>& work) {
  State outside = snapshot();
  const Truth status = work();
  state_ = std::move(outside);
  jump_ = Jump::none;
  return status;
}

Text Shell::output_of(const std::function<void()>& work) {
  Text printed;
  Text* const outer = std::exchange(output_, &printed);
  work();
  output_ = outer;
  return printed;
}

Truth Shell::run_text(Text script) {
  spend(script.size());
  auto& [text, commands] = parsed_.emplace_back(std::move(script), Command{});
  commands = parse(text, sources_);
  return run(commands);
}

Truth Shell::run(const Command& command) {
  const Level level(*this, command.words.empty() ? View{} : command.words.front());
  if (command.redirections.empty()) return run_bare(command);

  spend(input_.size());
  Text outer_input = input_;
  const Redirection* to_file = nullptr;
  for (const Redirection& each : command.redirections) {
    if (each.document) {
      const bool literal = string_of(each.target).find_first_of("'\"\\") != std::string::npos;
      spend(each.document->size());
      input_ = literal ? copy_of(*each.document) : expand(*each.document, Quoting::document);
    } else if (each.sign == "<<<") {
      input_ = expand(each.target);
      append(input_, text_of("\n"));
    } else if (each.sign == "<") {
      input_ = unknown_text();
    } else if (each.is_standard) {
      to_file = &each;
    }
  }
  Truth status = Truth::yes;
  if (to_file) {
    const Text printed = output_of([&] { status = run_bare(command); });
    Text& file = script_.written[base_name(string_of(expand(to_file->target)))];
    if (!to_file->sign.ends_with(">>")) file.clear();
    append(file, printed);
  } else {
    status = run_bare(command);
  }
  input_ = std::move(outer_input);
  return status;
}

Truth Shell::run_bare(const Command& command) {
  Truth status = Truth::yes;
  switch (command.kind) {
    case Kind::simple:
      return run_simple(command);
    case Kind::sequence:
      for (const Command& part : command.parts) {
        if (jump_ == Jump::none) status = run(part);
      }
      return status;
    case Kind::chain:
      return run_chain(command);
    case Kind::pipeline:
      return run_pipeline(command);
    case Kind::negation:
      return negated(run(command.parts.front()));
    case Kind::subshell:
      return in_subshell([&] { return run(command.parts.front()); });
    case Kind::branch:
      return run_branches(command.parts);
    case Kind::choice:
      return run_choice(command);
    case Kind::each:
      return run_each(command);
    case Kind::loop:
      return run_loop(command);
    case Kind::function:
      functions_[string_of(command.words.front())] = &command.parts.front();
      return status;
    case Kind::conditional: {
      std::vector<Word> words;
      words.reserve(command.words.size());
      for (const View word : command.words) words.push_back({expand(word)});
      return decide(words, true);
    }
    case Kind::arithmetic: {
      const Text value = calculate(command.words.front());
      return unknown_in(value) ? Truth::unknown : truth_of(!equals(value, "0"));
    }
  }
  return status;
}

Truth Shell::run_pipeline(const Command& command) {
  spend(input_.size());
  Text outer_input = input_;
  Truth status = Truth::yes;
  for (const Command& part : command.parts)
    input_ = output_of([&] { status = in_subshell([&] { return run(part); }); });
  print(std::exchange(input_, std::move(outer_input)));
  return status;
}

}  // namespace stepsim::formats::shell
