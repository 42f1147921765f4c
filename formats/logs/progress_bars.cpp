#include "formats/logs/progress_bars.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <string>

#include "core/words.hpp"
#include "formats/logs/log_values.hpp"

namespace stepsim::formats {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;

constexpr auto step_units = std::to_array<std::string_view>(
    {"it", "iter", "step", "steps", "batch", "batches", "Batch", "Step"});
constexpr auto sample_units = std::to_array<std::string_view>({"examples", "ex"});

/// How the words of a title begin that is not one of training.
constexpr auto other_work = std::to_array<std::string_view>(
    {"eval",   "val",      "test",  "predict", "sanity", "infer", "generat",
     "load",   "download", "fetch", "upload",  "sav",    "writ",  "extract",
     "resolv", "quantiz",  "merg",  "scan",    "captur", "pars"});

bool is_letter(char letter) { return std::isalpha(static_cast<unsigned char>(letter)) != 0; }

std::string_view take_last(std::string_view& text, auto belongs) {
  std::size_t start = text.size();
  while (start > 0 && belongs(text[start - 1])) --start;
  const std::string_view last = text.substr(start);
  text.remove_suffix(last.size());
  return last;
}

void drop_last_blanks(std::string_view& text) {
  take_last(text, [](char letter) { return letter == ' '; });
}

std::string_view take_last_number(std::string_view& text) {
  return take_last(text, [](char letter) {
    return is_digit(letter) || letter == '.' || letter == 'k' || letter == 'M';
  });
}

struct Rate {
  std::string_view before;
  std::string_view unit;
  std::optional<double> seconds_each;
  bool is_coarse = false;  ///< As "0.04it/s".
};

/// The "1.8it/s" or "1.9s/it" whose slash is at `slash`; also tqdm's first, "?it/s".
std::optional<Rate> rate_at(std::string_view text, std::size_t slash) {
  Rate rate{.before = text.substr(0, slash)};
  std::string_view after = text.substr(slash + 1);
  if (after.starts_with(' ')) after.remove_prefix(1);
  const std::string_view below(after.begin(), std::ranges::find_if_not(after, is_letter));
  const std::string_view above = take_last(rate.before, is_letter);
  if (above != "s" && below != "s") return std::nullopt;
  rate.unit = above == "s" ? below : above;
  if (std::ranges::count(step_units, rate.unit) + std::ranges::count(sample_units, rate.unit) == 0)
    return std::nullopt;

  drop_last_blanks(rate.before);
  if (rate.before.ends_with('?')) return rate;
  std::string_view digits = take_last_number(rate.before);
  std::string typed(digits);
  // A decimal comma, as in "<58:07, 1,20s/it", which was typed again.
  if (std::string_view rest = rate.before; rest.ends_with(',')) {
    rest.remove_suffix(1);
    const std::string_view whole = take_last(rest, is_digit);
    if (!whole.empty() && rest.ends_with(' ')) digits = typed.insert(0, std::string(whole) + '.');
  }
  const std::optional<double> number = take_number(digits);
  if (!number) return std::nullopt;
  if (*number > 0) rate.seconds_each = above == "s" ? *number : 1 / *number;
  rate.is_coarse = above != "s" && *number < 0.25;
  return rate;
}

/// The Trainer's "[450/1000 12:34 < 15:21, 0.60 it/s, Epoch 1/3]" in a notebook. At the end it has
/// neither the time left nor a rate.
std::optional<BarDrawing> notebook_bar(std::string_view line) {
  const std::size_t epoch = line.find(", Epoch ");
  const std::size_t start = epoch == nowhere ? nowhere : line.rfind('[', epoch);
  if (start == nowhere) return std::nullopt;
  const std::vector<std::string> words = split(line.substr(start, epoch - start), "[ /,");
  if (words.size() < 3 || words[2].find(':') == nowhere) return std::nullopt;
  const auto number = [](std::string_view word) { return take_number(word).value_or(0); };
  std::string_view clock = words[2];
  BarDrawing bar{
      .done = number(words[0]), .total = number(words[1]), .elapsed = take_duration(clock)};
  if (bar.done < 2 || bar.done > bar.total || !bar.elapsed) return std::nullopt;
  // Its clock starts after the first step, and its rate is the mean since then, rounded.
  constexpr std::size_t rate_word = 5;
  const double rate = words.size() > rate_word ? number(words[rate_word]) : 0;
  bar.seconds_each = rate >= 1 ? 1 / rate : *bar.elapsed / (bar.done - 1);
  return bar;
}

/// Reads "450/1000 [12:34<15:21, ", "450it [12:34, " or Rich's "450/1000 0:12:34 • 0:15:21 " off
/// the end of `text`. Of tqdm's, the bracket alone will do.
bool take_counts(std::string_view& text, BarDrawing& bar) {
  const bool is_rich = text.find("•") != nowhere;
  const std::size_t clock = is_rich ? text.rfind(' ', text.rfind("•") - 2) : text.rfind('[');
  if (clock == nowhere || text.size() - clock > 40) return false;
  std::string_view time = text.substr(clock + 1);
  if (time.find(':') == nowhere || !(bar.elapsed = take_duration(time))) return false;

  text = text.substr(0, clock);
  drop_last_blanks(text);
  if (text.ends_with("/?")) text.remove_suffix(2);
  std::string_view last = take_last_number(text);
  if (last.empty()) {  // Without a total, the unit stands here.
    take_last(text, is_letter);
    drop_last_blanks(text);
    last = take_last_number(text);
  }
  if (text.ends_with('/')) {
    text.remove_suffix(1);
    bar.total = take_number(last).value_or(0);
    last = take_last_number(text);
  }
  bar.done = take_number(last).value_or(0);
  return true;
}

/// Without what was printed before it on the same line, and without the bar itself.
std::string title_of(std::string_view text) {
  text = text.substr(0, text.rfind("%|"));
  const std::size_t earlier = text.find_last_of("}]");
  const bool is_own = earlier != nowhere && text[earlier] == ']' && earlier + 8 > text.size() &&
                      text.substr(earlier + 1).starts_with(':');  // As in "Epoch [1/3]:".
  return lower_case(is_own || earlier == nowhere ? text : text.substr(earlier + 1));
}

std::optional<BarKind> kind_of(const std::string& title) {
  if (std::ranges::none_of(title, is_letter)) return BarKind::steps;
  const std::vector<std::string> words = split(title, " :|()[],=");
  const bool is_other = std::ranges::any_of(words, [](const std::string& word) {
    return word.find('_') == nowhere &&
           std::ranges::any_of(other_work, [&](auto start) { return word.starts_with(start); });
  });
  if (is_other) return std::nullopt;
  if (title.find("|loss") != nowhere) return BarKind::epoch_steps;
  for (const std::string_view name : {"epoch", "train"}) {
    const std::size_t at = title.find(name);
    if (at == nowhere) continue;
    // The last word is the percentage. "Epoch 2" counts its batches, and "Epochs" the epochs.
    const std::size_t number = title.find_first_of("0123456789", at);
    const std::size_t last_word = title.find_last_of(": ");
    if (number != nowhere && last_word != nowhere && number < last_word)
      return BarKind::epoch_batches;
    if (name == "epoch") return std::nullopt;
  }
  return BarKind::steps;
}

std::optional<BarDrawing> bar_of(const Rate& rate) {
  BarDrawing bar{.seconds_each = rate.seconds_each};
  std::string_view text = rate.before;
  if (!take_counts(text, bar)) return std::nullopt;
  const std::string title = title_of(text);
  const bool has_mean = bar.done > 0 && bar.elapsed > 0.0;
  const double mean = has_mean ? *bar.elapsed / bar.done : 0;

  if (std::ranges::count(sample_units, rate.unit) > 0) {
    if (title.find("saving") != nowhere) return std::nullopt;
    bar.kind = BarKind::preprocessing;
    std::string_view processes = value_of(title, "num_proc");
    bar.processes = static_cast<int>(std::min(4096.0, take_number(processes).value_or(0)));
    // Its own rate jumps with each batch. A count past the total is not from this clock's start.
    if (has_mean && bar.elapsed >= 10.0 && bar.done <= bar.total) bar.seconds_each = mean;
    return bar;
  }
  const std::optional<BarKind> kind = kind_of(title);
  if (!kind) return std::nullopt;
  bar.kind = *kind;
  const double shown = bar.seconds_each ? 1 / *bar.seconds_each : 0;
  if (rate.is_coarse && has_mean && std::abs(1 / mean - shown) <= 0.005) bar.seconds_each = mean;
  return bar;
}

}  // namespace

std::vector<BarDrawing> bars_in(std::string_view line) {
  // No drawing is longer, and so a line of very many slashes takes no quadratic time.
  constexpr std::size_t longest_drawing = 1000;
  if (const std::optional<BarDrawing> bar = notebook_bar(line)) return {*bar};
  std::vector<BarDrawing> bars;
  for (std::size_t slash = line.find('/'); slash != nowhere; slash = line.find('/', slash + 1)) {
    if (slash > longest_drawing) {
      line.remove_prefix(slash - longest_drawing);
      slash = longest_drawing;
    }
    const std::optional<Rate> rate = rate_at(line, slash);
    if (!rate) continue;
    if (const std::optional<BarDrawing> bar = bar_of(*rate)) bars.push_back(*bar);
    line.remove_prefix(slash);
    slash = 0;
  }
  return bars;
}

}  // namespace stepsim::formats
