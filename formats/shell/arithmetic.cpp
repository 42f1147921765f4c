#include <algorithm>
#include <array>
#include <cstdint>

#include "formats/shell/arithmetic.hpp"
#include "formats/shell/shell.hpp"

namespace stepsim::formats::shell {
namespace {

struct Operator {
  std::string_view sign;
  int precedence;
};

// A longer sign stands before a shorter one that it starts with.
constexpr auto operators = std::to_array<Operator>({{"**", 11},
                                                    {"<<", 8},
                                                    {">>", 8},
                                                    {"<=", 7},
                                                    {">=", 7},
                                                    {"==", 6},
                                                    {"!=", 6},
                                                    {"&&", 2},
                                                    {"||", 1},
                                                    {"*", 10},
                                                    {"/", 10},
                                                    {"%", 10},
                                                    {"+", 9},
                                                    {"-", 9},
                                                    {"<", 7},
                                                    {">", 7},
                                                    {"&", 5},
                                                    {"^", 4},
                                                    {"|", 3}});

/// Overflow wraps around, as in bash.
std::optional<long long> apply(std::string_view sign, long long left, long long right) {
  const auto first = static_cast<std::uint64_t>(left);
  const auto second = static_cast<std::uint64_t>(right);
  if (sign == "+") return first + second;
  if (sign == "-") return first - second;
  if (sign == "*") return first * second;
  if (sign == "/" || sign == "%") {
    if (right == 0) return std::nullopt;
    if (right == -1) return sign == "/" ? 0 - first : 0;
    return sign == "/" ? left / right : left % right;
  }
  if (sign == "**") {
    if (second > 64) return std::nullopt;
    std::uint64_t power = 1;
    for (std::uint64_t step = 0; step < second; ++step) power *= first;
    return power;
  }
  if (sign == "<<") return first << (second % 64);
  if (sign == ">>") return left >> (second % 64);
  if (sign == "&") return left & right;
  if (sign == "^") return left ^ right;
  if (sign == "|") return left | right;
  if (sign == "&&") return left != 0 && right != 0;
  if (sign == "||") return left != 0 || right != 0;
  if (sign == "==" || sign == "!=") return (left == right) == (sign == "==");
  if (sign == "<" || sign == ">=") return (left < right) == (sign == "<");
  return (left > right) == (sign == ">");
}

/// Precedence climbing. One unknown operand makes the whole unknown.
class Calculator {
 public:
  Calculator(View expression, const ArithmeticVariables& variables)
      : rest_(expression), variables_(variables) {}

  Text result() {
    long long value = sees("") && rest_.empty() ? 0 : choice();
    while (takes(",")) value = choice();
    if (!rest_.empty()) fail();
    return unknown_ ? Text{*unknown_} : text_of(std::to_string(value));
  }

 private:
  long long fail(Letter why = unknown_text().front()) {
    why.unset = false;
    if (!unknown_ || (unknown_->counts_gpus && !why.counts_gpus && why.at != 0)) unknown_ = why;
    return 1;
  }

  bool sees(std::string_view sign) {
    while (!rest_.empty() && is_blank(rest_.front().character)) rest_ = rest_.subspan(1);
    return starts_with(rest_, sign) && (rest_.empty() || !rest_.front().unknown);
  }

  bool takes(std::string_view sign) {
    if (!sees(sign)) return false;
    rest_ = rest_.subspan(sign.size());
    return true;
  }

  /// Runs `work` one level down; past the limit, gives the expression up.
  long long nested(const std::function<long long()>& work) {
    constexpr int deepest = 128;
    if (depth_ == deepest) {
      rest_ = {};
      return fail();
    }
    ++depth_;
    const long long value = work();
    --depth_;
    return value;
  }

  long long choice() {
    return nested([&] {
      const long long condition = binary(1);
      if (!takes("?")) return condition;
      const long long first = choice();
      if (!takes(":")) return fail();
      const long long second = choice();
      return condition != 0 ? first : second;
    });
  }

  long long binary(int lowest) {
    long long left = nested([&] { return operand(); });
    for (;;) {
      const auto next =
          std::ranges::find_if(operators, [&](const Operator& each) { return sees(each.sign); });
      if (next == operators.end() || next->precedence < lowest) return left;
      takes(next->sign);
      const auto value = apply(next->sign, left, binary(next->precedence + 1));
      left = value ? *value : fail();
    }
  }

  long long operand() {
    for (const std::string_view sign : {"++", "--"}) {
      if (!sees(sign) || name_length(rest_.subspan(2)) == 0) continue;
      takes(sign);
      const View name = take(name_length(rest_));
      return store(name, *apply(sign.substr(1), load(name), 1));
    }
    const auto inner = [&] { return nested([&] { return operand(); }); };
    if (takes("-")) return *apply("-", 0, inner());
    if (takes("+")) return inner();
    if (takes("!")) return inner() == 0 ? 1 : 0;
    if (takes("~")) return ~inner();
    if (takes("(")) {
      long long value = choice();
      while (takes(",")) value = choice();
      return takes(")") ? value : fail();
    }
    if (rest_.empty()) return fail();
    if (rest_.front().unknown) return fail(take(1).front());
    if (const std::size_t length = name_length(rest_); length > 0) {
      const bool is_item = starts_with(rest_.subspan(length), "[");
      return variable(take(is_item ? std::min(find(rest_, ']') + 1, rest_.size()) : length));
    }
    takes("10#");
    std::size_t digits = 0;
    while (digits < rest_.size() && is_digit(rest_[digits].character)) ++digits;
    const auto number = integer_of(string_of(take(digits)));
    return number ? *number : fail();
  }

  long long variable(View name) {
    if (!sees("==") && takes("=")) return store(name, choice());
    for (const std::string_view sign : {"+=", "-=", "*=", "/=", "%="}) {
      if (!takes(sign)) continue;
      const long long before = load(name);
      const auto value = apply(sign.substr(0, 1), before, choice());
      return store(name, value ? *value : fail());
    }
    const long long value = load(name);
    for (const std::string_view sign : {"++", "--"}) {
      if (takes(sign)) store(name, *apply(sign.substr(1), value, 1));
    }
    return value;
  }

  View take(std::size_t count) {
    const View taken = rest_.first(count);
    rest_ = rest_.subspan(count);
    return taken;
  }

  long long load(View name) {
    const Text value = variables_.load ? variables_.load(name) : unknown_text();
    if (const Letter* why = unknown_in(value)) return fail(*why);
    return integer_of(string_of(value)).value_or(0);
  }

  long long store(View name, long long value) {
    if (variables_.store)
      variables_.store(name, unknown_ ? Text{*unknown_} : text_of(std::to_string(value)));
    return value;
  }

  View rest_;
  const ArithmeticVariables& variables_;
  std::optional<Letter> unknown_;
  int depth_ = 0;
};

}  // namespace

Text evaluate(View expression, const ArithmeticVariables& variables) {
  return Calculator(expression, variables).result();
}

Text Shell::calculate(View expression) {
  const Level level(*this, {});
  const auto load = [&](View name) {
    bool is_list = false;
    const Items items = parameter(name, extent_of(name), is_list);
    return items.empty() ? unknown_text(extent_of(name)) : calculate(items.front());
  };
  const auto store = [&](View name, Text value) { set(string_of(name), std::move(value)); };
  return evaluate(expand(expression), {load, store});
}

}  // namespace stepsim::formats::shell
