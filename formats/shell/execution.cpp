#include <algorithm>
#include <utility>

#include "formats/shell/shell.hpp"

namespace stepsim::formats::shell {
namespace {

using Kind = Command::Kind;

constexpr int most_rounds = 256;  // Of a `while`, which may well be meant to go on for ever.
constexpr std::size_t most_letters = 4'000'000;
constexpr std::size_t command_cost = 8;

View first_word(const Command& command) {
  if (!command.words.empty()) return command.words.front();
  return command.parts.empty() ? View{} : first_word(command.parts.front());
}

/// What two values start with alike, and an unknown rest.
Text agreed(const Text& one, const Text& other, Span where) {
  const auto [mine, theirs] =
      std::ranges::mismatch(one, other, {}, &Letter::character, &Letter::character);
  if (mine == one.end() && theirs == other.end()) return one;
  Text both(one.begin(), mine);
  const std::string first_rest = string_of({mine, one.end()});
  const std::string second_rest = string_of({theirs, other.end()});
  const auto both_start = [&](std::string_view start) {
    return (first_rest.empty() || first_rest.starts_with(start)) &&
           (second_rest.empty() || second_rest.starts_with(start));
  };
  // An unknown flag must not be taken for the value of the one before it.
  if (both_start(" ")) append(both, text_of(" "));
  if (both_start("--") || both_start(" --")) append(both, text_of("--"));
  append(both, unknown_text(where));
  return both;
}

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

void Shell::either(View where, const std::function<void()>& one,
                   const std::function<void()>& other) {
  const Level level(*this, where);
  const bool was_certain = std::exchange(certain_, false);
  State before = snapshot();
  const Text printed = output_of(one);
  jump_ = Jump::none;
  State after_one = std::exchange(state_, std::move(before));
  print(agreed(printed, output_of(other), extent_of(where)));
  jump_ = Jump::none;
  certain_ = was_certain;

  for (const auto& [name, variable] : after_one.variables)
    state_.variables[name].exported |= variable.exported;
  for (auto& [name, variable] : state_.variables) {
    const std::shared_ptr<const Items> first = after_one.variables[name].items;
    if (first == variable.items) continue;
    const Items mine = first ? *first : Items{};
    const Items theirs = variable.items ? *variable.items : Items{};
    Items both(std::max(mine.size(), theirs.size()));
    for (std::size_t index = 0; index < both.size(); ++index) {
      both[index] = agreed(index < mine.size() ? mine[index] : Text{},
                           index < theirs.size() ? theirs[index] : Text{}, extent_of(where));
      spend(1 + both[index].size());
    }
    variable.items = std::make_shared<const Items>(std::move(both));
  }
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

Truth Shell::run_chain(const Command& command) {
  Truth status = run(command.parts.front());
  for (std::size_t index = 0; index < command.words.size() && jump_ == Jump::none; ++index) {
    const bool needs_success = equals(command.words[index], "&&");
    const Command& next = command.parts[index + 1];
    if (status == Truth::unknown) {
      Truth second = Truth::unknown;
      either(
          first_word(command), [&] { second = run(next); }, [] {});
      if (second == truth_of(!needs_success)) status = second;
    } else if ((status != Truth::no) == needs_success) {
      const Truth second = run(next);
      status = status == Truth::presumed && second == Truth::yes ? status : second;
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

Truth Shell::run_branches(std::span<const Command> parts) {
  for (; parts.size() > 1; parts = parts.subspan(2)) {
    const Truth condition = run(parts[0]);
    if (condition == Truth::yes) return run(parts[1]);
    if (condition == Truth::no) continue;
    either(
        first_word(parts[0]), [&] { run(parts[1]); }, [&] { run_branches(parts.subspan(2)); });
    return Truth::presumed;
  }
  return parts.empty() ? Truth::yes : run(parts.front());
}

Truth Shell::run_choice(const Command& command) {
  const View written = command.words.front();
  const Text subject = expand(written);
  if (!unknown_in(subject) || is_empty(subject)) {
    for (const Command& arm : command.parts) {
      for (const View pattern : arm.words) {
        spend(subject.size());
        if (matches(expand(pattern), string_of(subject))) return run(arm);
      }
    }
    return Truth::yes;
  }
  const std::function<void(std::span<const Command>)> any = [&](std::span<const Command> arms) {
    if (arms.size() == 1) run(arms.front());
    if (arms.size() > 1)
      either(
          written, [&] { run(arms.front()); }, [&] { any(arms.subspan(1)); });
  };
  any(command.parts);
  return Truth::presumed;
}

bool Shell::ends_loop() {
  const bool ends = jump_ == Jump::out_of_loop || jump_ == Jump::out_of_function;
  if (jump_ != Jump::out_of_function) jump_ = Jump::none;
  return ends;
}

Truth Shell::run_each(const Command& command) {
  const std::string name = string_of(command.words.front());
  for (Word& value : expand_words(std::span(command.words).subspan(1))) {
    set(name, std::move(value.text));
    run(command.parts.front());
    if (ends_loop()) break;
  }
  return Truth::yes;
}

Truth Shell::run_loop(const Command& command) {
  for (int round = 0; round < most_rounds; ++round) {
    const Truth condition = run(command.parts[0]);
    if (condition == Truth::no) break;
    if (condition != Truth::yes) {
      either(
          first_word(command), [&] { run(command.parts[1]); }, [] {});
      break;
    }
    run(command.parts[1]);
    if (ends_loop()) break;
    if (command.parts.size() > 2) run(command.parts[2]);
  }
  return Truth::yes;
}

}  // namespace stepsim::formats::shell
