#include <algorithm>

#include "core/words.hpp"
#include "formats/shell/arithmetic.hpp"
#include "formats/shell/shell.hpp"

namespace stepsim::formats::shell {
namespace {

using Words = std::span<const Word>;

constexpr long long most_lines = 4096;

Text line_of(std::string_view characters) { return text_of(std::string(characters) + '\n'); }
Text count_line(std::size_t count) { return line_of(std::to_string(count)); }

Text spaced(Words words) {
  Text all;
  for (const Word& word : words) {
    if (&word != words.data()) append(all, text_of(" "));
    append(all, word.text);
  }
  return all;
}

Text with_line_ends(View text) {
  Text changed;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool is_line_end = starts_with(text.subspan(at), "\\n");
    changed.push_back(is_line_end ? Letter{.character = '\n'} : text[at]);
    if (is_line_end) ++at;
  }
  return changed;
}

Text echo(Words words) {
  const std::string option = words.empty() ? "" : string_of(words.front().text);
  const bool has_option = option == "-n" || option == "-e";
  Text line = spaced(words.subspan(has_option ? 1 : 0));
  if (option == "-e") line = with_line_ends(line);
  if (option != "-n") append(line, text_of("\n"));
  return line;
}

/// One round of a format that has only `%s` and `%d`.
Text formatted(Words words) {
  const Text format = with_line_ends(words.front().text);
  Text printed;
  std::size_t next = 1;
  for (std::size_t at = 0; at < format.size(); ++at) {
    const View rest = View(format).subspan(at);
    if (!starts_with(rest, "%")) {
      printed.push_back(format[at]);
    } else if ((starts_with(rest, "%s") || starts_with(rest, "%d")) && next < words.size()) {
      append(printed, words[next++].text);
      ++at;
    } else {
      return unknown_text();
    }
  }
  return next == words.size() ? printed : unknown_text();
}

Text sequence(std::vector<std::string> operands) {
  std::string separator = "\n";
  if (operands.front().starts_with("-s")) {
    const bool apart = operands.front() == "-s" && operands.size() > 1;
    separator = (apart ? operands[1] : operands.front().substr(2)).substr(0, 8);
    operands.erase(operands.begin(), operands.begin() + (apart ? 2 : 1));
  }
  if (operands.empty() || operands.size() > 2) return unknown_text();
  const long long first = operands.size() == 2 ? integer_of(operands[0]).value_or(-1) : 1;
  const long long last = integer_of(operands.back()).value_or(-1);
  if (first < 0 || last < 0 || last > most_lines) return unknown_text();
  std::vector<std::string> numbers;
  for (long long number = first; number <= last; ++number)
    numbers.push_back(std::to_string(number));
  return line_of(joined(numbers, separator));
}

/// The ways in which scripts ask how many GPUs there are.
std::optional<Text> gpu_listing(const std::string& program, const std::string& operands, int gpus) {
  const auto has = [&](std::string_view part) { return operands.find(part) != operands.npos; };
  const bool counts =
      (program.starts_with("python") && operands.starts_with("-c ") && has("device_count()")) ||
      (program == "nvidia-smi" && has("--query-gpu=count"));
  const bool lists =
      program == "nvidia-smi" && (operands == "-L" || operands == "--list-gpus" ||
                                  (has("--query-gpu") && has("noheader") && !has("memory")));
  if (!counts && !lists) return std::nullopt;
  Text lines = gpus > 0 ? Text{} : unknown_text();
  if (gpus == 0) lines.front().counts_gpus = true;
  for (int gpu = 0; gpu < (program == "nvidia-smi" ? gpus : std::min(gpus, 1)); ++gpu) {
    const std::string number = std::to_string(counts ? gpus : gpu);
    append(lines, line_of(counts || has("=index") ? number : "GPU " + number));
  }
  return lines;
}

/// The filters with which scripts count the items of a list.
std::optional<Text> filtered(const std::string& program, const std::vector<std::string>& operands,
                             const Text& input) {
  const std::string all = joined(operands, " ");
  const std::vector<View> lines = split(input, "\n");
  if (program == "cat") return input;
  if (unknown_in(input)) return std::nullopt;
  if (program == "bc" && operands.empty()) return evaluate(input);
  if (program == "wc" && all == "-l")
    return count_line(std::ranges::count(input, '\n', &Letter::character));
  if (program == "wc" && all == "-w") return count_line(split(input, " \t\n").size());
  if (program == "head" && (all == "-1" || all == "-n1" || all == "-n 1") && !lines.empty())
    return line_of(string_of(lines.front()));
  if (program == "grep" && all == "-c GPU") return count_line(lines.size());
  if (program == "grep" && all == "GPU" && starts_with(input, "GPU ")) return input;
  if (program == "awk" && all.starts_with("-F") && all.find(',') != all.npos &&
      all.find("print NF") != all.npos && all.find("NF-") == all.npos && lines.size() == 1) {
    return count_line(split(lines.front(), ",").size());
  }
  if (program == "tr" && operands.size() == 2 && operands[0].size() == 1 &&
      (operands[1].size() == 1 || operands[1] == "\\n")) {
    Text changed = input;
    for (Letter& letter : changed) {
      if (letter.character == operands[0][0])
        letter.character = operands[1].size() == 1 ? operands[1][0] : '\n';
    }
    return changed;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Text> utility_output(Words words, const Text& input, const std::string& folder,
                                   int gpus) {
  const std::string program = base_name(string_of(words.front().text));
  words = words.subspan(1);
  if (program == "echo") return echo(words);
  if (program == "pwd") return line_of(folder);
  if (program == "printf" && !words.empty()) return formatted(words);
  if (program == "expr") return evaluate(spaced(words));

  std::vector<std::string> operands;
  operands.reserve(words.size());
  for (const Word& word : words) operands.push_back(string_of(word.text));
  if (auto listing = gpu_listing(program, joined(operands, " "), std::min<int>(gpus, most_lines)))
    return listing;
  if (const Text all = spaced(words); const Letter* why = unknown_in(all)) {
    if (program != "seq") return std::nullopt;
    Letter cause = *why;
    cause.unset = false;
    return Text{cause};
  }
  if (operands.empty()) return filtered(program, operands, input);

  const std::string& path = operands.back();
  if (program == "seq") return sequence(operands);
  if (program == "realpath" || program == "readlink") return line_of(full_path(path, folder));
  if (program == "dirname") return line_of(path.find('/') == path.npos ? "." : folder_of(path));
  if (program == "basename") {
    const bool has_suffix = operands.size() == 2 && operands[0] != "--";
    std::string name = base_name(has_suffix ? operands[0] : path);
    if (has_suffix && name.ends_with(path)) name.resize(name.size() - path.size());
    return line_of(name);
  }
  return filtered(program, operands, input);
}

}  // namespace stepsim::formats::shell
