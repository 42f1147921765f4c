#include <algorithm>

#include "formats/shell/tokens.hpp"

namespace stepsim::formats::shell {
namespace {

using Kind = Command::Kind;

Command holding(Kind kind, Command part) {
  Command command{kind};
  command.parts.push_back(std::move(part));
  return command;
}

/// Recursive descent over bash's grammar.
class Parser : Tokens {
 public:
  Parser(View script, const Sources& sources) : Tokens(script, sources) {}

  Command script() {
    Command all = sequence();
    if (!rest_.empty()) refuse("a command");
    return all;
  }

 private:
  bool sees_end() {
    if (sees(")") || sees(";;") || sees(";&") || rest_.empty()) return true;
    const auto closers = {"then", "elif", "else", "fi", "do", "done", "esac", "}"};
    return std::ranges::any_of(closers, [&](const char* closer) { return sees_word(closer); });
  }

  Command sequence() {
    Command all;
    for (skip_lines(); !sees_end(); skip_lines()) {
      skip_prompt();
      if (sees("\n") || sees_end()) continue;
      all.parts.push_back(chain());
      if (!sees_end() && !takes(";")) takes("&");
    }
    return all;
  }

  Command chain() {
    Command first = pipeline();
    if (!sees("&&") && !sees("||")) return first;
    Command all = holding(Kind::chain, std::move(first));
    while (sees("&&") || sees("||")) {
      all.words.push_back(advance(2));
      skip_lines();
      all.parts.push_back(pipeline());
    }
    return all;
  }

  Command pipeline() {
    const bool negated = takes_word("!");
    Command all = holding(Kind::pipeline, command());
    while (!sees("||") && (takes("|&") || takes("|"))) {
      skip_lines();
      all.parts.push_back(command());
    }
    Command plain = all.parts.size() == 1 ? std::move(all.parts.front()) : std::move(all);
    return negated ? holding(Kind::negation, std::move(plain)) : std::move(plain);
  }

  Command command() {
    check_depth(depth_++, rest_, sources_);
    Command found = bare_command();
    while (redirection(found)) continue;
    --depth_;
    return found;
  }

  Command bare_command() {
    if (takes_word("if")) return branch();
    if (takes_word("case")) return choice();
    if (takes_word("for") || takes_word("select")) return each();
    if (takes_word("while")) return loop(sequence());
    if (takes_word("until")) return loop(holding(Kind::negation, sequence()));
    if (takes_word("function")) return function(word());
    if (takes_word("[[")) return conditional();
    if (sees("((")) return {Kind::arithmetic, {bracket()}};
    if (takes_word("{")) {
      Command group = sequence();
      if (!takes("}")) refuse("\"}\"");
      return group;
    }
    if (takes("(")) {
      Command subshell = holding(Kind::subshell, sequence());
      if (!takes(")")) refuse("\")\"");
      return subshell;
    }
    Command simple{Kind::simple};
    for (;;) {
      if (redirection(simple)) continue;
      const View next = word();
      if (next.empty()) break;
      simple.words.push_back(next);
    }
    if (simple.words.size() == 1 && sees("(")) return function(simple.words.front());
    if (simple.words.empty() && simple.redirections.empty()) refuse("a command");
    return simple;
  }

  Command function(View name) {
    if (takes("(") && !takes(")")) refuse("\")\"");
    skip_lines();
    Command defined = holding(Kind::function, command());
    defined.words = {name};
    return defined;
  }

  Command branch() {
    Command all{Kind::branch};
    do {
      all.parts.push_back(sequence());
      expect("then");
      all.parts.push_back(sequence());
    } while (takes_word("elif"));
    if (takes_word("else")) all.parts.push_back(sequence());
    expect("fi");
    return all;
  }

  Command choice() {
    Command all{Kind::choice, {word()}};
    skip_lines();
    expect("in");
    for (skip_lines(); !takes_word("esac"); skip_lines()) {
      takes("(");
      std::vector<View> patterns{word()};
      while (takes("|")) patterns.push_back(word());
      if (!takes(")")) refuse("a pattern or \"esac\"");
      all.parts.push_back(sequence());
      all.parts.back().words = std::move(patterns);
      if (!takes(";;&") && !takes(";;")) takes(";&");
    }
    return all;
  }

  Command body() {
    if (sees(";")) advance(1);
    skip_lines();
    expect("do");
    Command inside = sequence();
    expect("done");
    return inside;
  }

  Command loop(Command condition) {
    Command all = holding(Kind::loop, std::move(condition));
    all.parts.push_back(body());
    return all;
  }

  Command each() {
    if (sees("((")) return counting_loop();
    Command all{Kind::each, {word()}};
    skip_lines();
    if (takes_word("in")) {
      for (View value = word(); !value.empty(); value = word()) all.words.push_back(value);
    }
    all.parts.push_back(body());
    return all;
  }

  /// `for ((a; b; c))` is `a; while b; do ...; c; done`.
  Command counting_loop() {
    const View head = bracket();
    const std::vector<View> clauses =
        split(head.subspan(2, std::max<std::size_t>(head.size(), 4) - 4), ";");
    if (clauses.size() != 3) return loop({});
    Command all = holding(Kind::sequence, {Kind::arithmetic, {clauses[0]}});
    all.parts.push_back(loop({Kind::arithmetic, {clauses[1]}}));
    all.parts.back().parts.push_back({Kind::arithmetic, {clauses[2]}});
    return all;
  }

  Command conditional() {
    Command all{Kind::conditional};
    for (skip_lines(); !takes_word("]]"); skip_lines()) {
      if (rest_.empty()) refuse("\"]]\"");
      const View next = sees("&&") || sees("||") ? advance(2) : word();
      all.words.push_back(next.empty() ? advance(1) : next);
    }
    return all;
  }
};

}  // namespace

Command parse(View script, const Sources& sources) { return Parser(script, sources).script(); }

}  // namespace stepsim::formats::shell
