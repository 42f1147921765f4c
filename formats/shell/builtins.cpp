#include <algorithm>
#include <utility>

#include "formats/shell/shell.hpp"

namespace stepsim::formats::shell {
namespace {

/// Whether one of the leading options, as in `-ra`, has this letter.
bool has_option(std::span<const Word> words, char letter) {
  return std::ranges::any_of(words, [&](const Word& word) {
    return starts_with(word.text, "-") && find(word.text, letter) < word.text.size();
  });
}

}  // namespace

void Shell::set(const std::string& name, Text value) {
  Variable& variable = state_.variables[name];
  Items items;
  items.push_back(std::move(value));
  variable.items = std::make_shared<const Items>(std::move(items));
  variable.exported = variable.exported || state_.exports_all;
}

void Shell::set_arguments(std::span<const Word> words) {
  state_.arguments.resize(1);
  for (const Word& word : words) state_.arguments.push_back(word.text);
}

void Shell::assign(View word) {
  const std::size_t length = assignment_length(word);
  const std::string name = string_of(word.first(name_length(word)));
  const bool adds = word[length - 2].character == '+';
  const View value = word.subspan(length);
  const bool is_array = starts_with(value, "(") && value.back().character == ')';

  Variable changed = state_.variables[name];
  Items items = changed.items && (adds || !is_array) ? *changed.items : Items{};
  for (const Text& item : items) spend(1 + item.size());
  for (const std::string& key : changed.keys) spend(1 + key.size());
  const auto store = [&](View subscript, Text text, bool extends) {
    const auto index =
        subscript.empty() ? std::optional<std::size_t>(0) : index_of(changed, subscript);
    if (!index) return;
    spend(*index);
    items.resize(std::max(items.size(), *index + 1));
    if (!extends) items[*index].clear();
    append(items[*index], text);
  };
  if (is_array) {
    if (!adds) changed.keys.clear();
    for (const View item : array_words(value.subspan(1, value.size() - 2), sources_)) {
      const std::size_t close = find(item, ']');
      if (starts_with(item, "[") && starts_with(item.subspan(close), "]=")) {
        store(item.subspan(1, close - 1), expand(item.subspan(close + 2)), false);
      } else {
        for (Word& each : expand_words({&item, 1})) items.push_back(std::move(each.text));
      }
    }
  } else {
    const std::size_t close = find(word.first(length), ']');
    const bool has_subscript = close < length;
    store(has_subscript ? word.subspan(name.size() + 1, close - name.size() - 1) : View{},
          expand(value), adds);
  }
  changed.items = std::make_shared<const Items>(std::move(items));
  changed.exported = changed.exported || state_.exports_all;
  state_.variables[name] = std::move(changed);
}

void Shell::declare(const std::string& builtin, std::span<const View> words) {
  std::string options;
  for (const View word : words) {
    if (starts_with(word, "-")) {
      options += string_of(word);
      continue;
    }
    spend(word.size() + options.size());
    const std::string name = string_of(word.first(name_length(word)));
    if (name.empty()) {  // As in `export "$name=1"` or `export $(cat .env)`.
      for (const Word& each : expand_words({&word, 1})) {
        const std::size_t length = assignment_length(each.text);
        if (length == 0) continue;
        const std::string computed = string_of(View(each.text).first(length - 1));
        set(computed, copy_of(View(each.text).subspan(length)));
        state_.variables[computed].exported |= builtin == "export";
      }
      continue;
    }
    if (builtin != "export" && builtin != "readonly" && !shadowed_.empty())
      shadowed_.back().emplace(name, state_.variables[name]);
    if (options.find('A') != std::string::npos) state_.variables[name].associative = true;
    if (const std::size_t length = assignment_length(word); length > 0) {
      if (options.find('i') == std::string::npos) {
        assign(word);
      } else {
        set(name, calculate(word.subspan(length)));
      }
    }
    if (builtin == "export" || options.find('x') != std::string::npos)
      state_.variables[name].exported = true;
  }
}

/// `read a b`, `IFS=, read -ra list` and `read -d '' text`.
Truth Shell::read_input(std::span<const Word> words) {
  const bool whole = has_option(words, 'd');
  const bool is_known = whole || !unknown_in(input_);
  if (input_.empty()) return Truth::no;
  spend(input_.size());
  const std::size_t end = whole ? input_.size() : find(input_, '\n');
  const Text line = copy_of(View(input_).first(end));
  if (is_known) input_.erase(input_.begin(), input_.begin() + std::min(end + 1, input_.size()));

  const auto separators = value_of("IFS");
  const std::vector<View> fields =
      split(line, separators && !separators->empty() ? string_of(separators->front()) : " \t\n");
  std::vector<std::string> targets;
  for (const Word& word : words) {
    if (!word.text.empty() && name_length(word.text) == word.text.size())
      targets.push_back(string_of(word.text));
  }
  for (std::size_t index = 0; index < targets.size(); ++index) {
    Items items;
    spend(line.size());
    if (!is_known) {
      items = {unknown_text({address_, address_ + 4})};
    } else if (has_option(words, 'a')) {
      for (const View field : fields) items.push_back(copy_of(field));
    } else if (index < fields.size()) {
      const View last = index + 1 == targets.size() ? fields.back() : fields[index];
      items = {Text(fields[index].data(), last.data() + last.size())};
    }
    state_.variables[targets[index]].items = std::make_shared<const Items>(std::move(items));
  }
  return is_known ? Truth::yes : Truth::unknown;
}

/// `getopts LETTERS NAME`, for a script that another one starts with arguments.
Truth Shell::next_option(std::span<const Word> words) {
  const auto counter = value_of("OPTIND");
  const std::size_t index =
      counter && !counter->empty() ? integer_of(string_of(counter->front())).value_or(1) : 1;
  set("OPTIND", text_of(std::to_string(index)));
  if (words.size() < 2 || index >= state_.arguments.size()) return Truth::no;
  const Text option = state_.arguments[index];
  if (option.size() != 2 || !starts_with(option, "-")) return Truth::no;
  const bool has_value =
      index + 1 < state_.arguments.size() &&
      string_of(words[0].text).find({option[1].character, ':'}) != std::string::npos;
  set(string_of(words[1].text), {option[1]});
  if (has_value) {
    spend(state_.arguments[index + 1].size());
    set("OPTARG", state_.arguments[index + 1]);
  }
  set("OPTIND", text_of(std::to_string(index + (has_value ? 2 : 1))));
  return Truth::yes;
}

std::optional<Truth> Shell::call_builtin(std::span<const Word> words) {
  const std::string name = string_of(words.front().text);
  const std::span<const Word> operands = words.subspan(1);
  const std::string first = operands.empty() ? "" : string_of(operands.front().text);

  if (name == "false") return Truth::no;
  if (name == "test") return decide(operands, false);
  if (name == "[")
    return decide(operands.first(std::max<std::size_t>(operands.size(), 1) - 1), false);
  if (name == "read") return read_input(operands);
  if (name == "getopts") return next_option(operands);
  if (name == "eval") {
    Text script;
    for (const Word& word : operands) {
      append(script, word.text);
      append(script, text_of(" "));
    }
    return run_text(std::move(script));
  }
  if ((name == "source" || name == ".") && !operands.empty()) {
    const Sources::File* const file = script_named(operands.front());
    return file ? run_file(*file, operands.subspan(1)) : Truth::presumed;
  }
  if (name == "return") {
    jump_ = Jump::out_of_function;
    return first.empty() ? Truth::presumed : truth_of(first == "0");
  }

  if (name == "break" || name == "continue") {
    jump_ = name == "break" ? Jump::out_of_loop : Jump::next_round;
  } else if (name == "cd" || name == "pushd") {
    constexpr std::size_t longest_path = 1024;
    const std::string target = operands.empty() ? "" : string_of(operands.back().text);
    if (state_.folder.size() + target.size() < longest_path)
      state_.folder = full_path(target, state_.folder);
  } else if (name == "unset") {
    for (const Word& word : operands) state_.variables.erase(string_of(word.text));
  } else if (name == "shift") {
    const long long count =
        std::clamp<long long>(integer_of(first).value_or(1), 0, std::ssize(state_.arguments) - 1);
    spend(state_.arguments.size());
    state_.arguments.erase(state_.arguments.begin() + 1, state_.arguments.begin() + 1 + count);
  } else if (name == "set") {
    if (first == "--") set_arguments(operands.subspan(1));
    if (first == "-a" || first == "+a") state_.exports_all = first == "-a";
  } else if (name == "let") {
    for (const Word& word : operands) calculate(word.text);
  } else if (name == "cat" && !operands.empty() && first != "-") {
    const auto written = script_.written.find(base_name(first));
    print(written == script_.written.end() ? unknown_text() : written->second);
  } else if (name != ":" && name != "true" && name != "exit") {
    return std::nullopt;
  }
  return Truth::yes;
}

}  // namespace stepsim::formats::shell
