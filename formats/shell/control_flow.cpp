// Conditions and loops. Where only a run would decide, both ways are followed.

#include <algorithm>
#include <utility>

#include "formats/shell/shell.hpp"

namespace stepsim::formats::shell {
namespace {

constexpr int most_rounds = 256;  // Of a `while`, which may well be meant to go on for ever.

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
