#include "formats/logs/observed_log.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <utility>
#include <vector>

#include "core/error.hpp"
#include "core/words.hpp"
#include "formats/changes.hpp"
#include "formats/logs/log_values.hpp"
#include "formats/paths.hpp"

namespace stepsim::formats {
namespace {

bool is_there(const std::string& path, const Place& place) {
  std::error_code ignored;
  return !path.empty() && std::filesystem::exists(resolved_path(path, place), ignored);
}

bool looks_like_path(const std::string& word) {
  const auto starts = [&](const char* start) { return word.starts_with(start); };
  const auto ends = [&](const char* end) { return word.ends_with(end); };
  return std::ranges::any_of(std::array{"./", "../", "~/"}, starts) ||
         (word.starts_with('/') && std::ranges::count(word, '/') > 1) ||
         std::ranges::any_of(std::array{".log", ".out", ".err", ".txt", ".json", ".jsonl"}, ends);
}

/// The length of the KEY=VALUE words that `text` begins with. DeepSpeed's own line begins
/// "epoch=0/micro_step=10", which is none.
std::size_t length_of_changes(std::string_view text) {
  std::size_t length = 0;
  for (const std::string& word : words_of(text)) {
    const std::size_t equals = word.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.-");
    if (equals == std::string_view::npos || word[equals] != '=' ||
        word.find("step=", equals) != std::string_view::npos)
      break;
    length = std::min(text.size(), text.find(word, length) + word.size());
  }
  return length;
}

}  // namespace

ObservedLog read_observed_log(const std::string& path, const Place& place) {
  if (!is_there(path, place)) {
    throw InputError("observed", "there is no file " + quote(resolved_path(path, place)),
                     "give a log, a trainer_state.json, or a time such as 1.9s", place.text());
  }
  return {path, read_training_log(resolved_path(path, place))};
}

std::optional<ObservedLog> take_log(std::string& words, const Place& place) {
  const std::size_t changes = length_of_changes(words);
  const std::string rest(trimmed(std::string_view(words).substr(changes)));
  if (is_there(rest, place)) {  // Its name may hold blanks.
    words.resize(changes);
    return read_observed_log(rest, place);
  }
  // No time, size or change holds any of these.
  const auto holds = [&](const char* mark) { return rest.find(mark) != std::string_view::npos; };
  if (TrainingLog log = parse_training_log(rest);
      !log.empty() ||
      std::ranges::any_of(std::array{"|", "/s]", "/it]", "{'", "\x1b", "loss ", "loss:", "Loss"},
                          holds)) {
    words.resize(changes);
    return ObservedLog{.log = std::move(log)};
  }

  std::vector<std::string> items = words_of(words);
  const auto path = std::ranges::find_if(items, [&](const std::string& word) {
    return word.find('=') == std::string_view::npos &&
           (looks_like_path(word) || (word.find_first_of("./") != std::string_view::npos &&
                                      !is_digit(word.front()) && is_there(word, place)));
  });
  if (path == items.end()) return std::nullopt;
  ObservedLog log = read_observed_log(*path, place);
  items.erase(path);
  words = joined(items, " ");
  return log;
}

}  // namespace stepsim::formats
