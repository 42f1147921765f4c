#include "formats/observed.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "core/words.hpp"
#include "formats/field.hpp"
#include "formats/logs/log_values.hpp"
#include "formats/quantity.hpp"

namespace stepsim::formats {
namespace {

constexpr const char* forms =
    "write it as in 1.9s, 1.8it/s, 40samples/s, 3.5h/epoch, 12h/run, 13GiB or 'nodes=2 12h/run';"
    "\n  or give a line of the progress bar, or the path of a log";
constexpr Limits times{1e-6, 1e9};
constexpr Limits sizes{0x1p20, 0x1p44};

constexpr auto periods = std::to_array<std::pair<std::string_view, Figure>>({
    {"/it", Figure::step_time},
    {"/step", Figure::step_time},
    {"/epoch", Figure::epoch_time},
    {"/run", Figure::run_time},
});

std::string plain_text(const Node& value) {
  std::vector<std::string> words =
      split(lower_case(value.text() ? *value.text() : value.description()), " \t");
  std::ranges::replace(words, "per", "/");
  return joined(words, "");
}

std::optional<Figure> figure_named(std::string_view key) {
  const auto* const found = std::ranges::find(names<Figure>, key);
  if (found == names<Figure>.end()) return std::nullopt;
  return static_cast<Figure>(found - names<Figure>.begin());
}

/// The number before `unit`, if `text` ends with that.
std::optional<double> rate_of(const Field& field, const std::string& text, std::string_view unit) {
  if (!text.ends_with(unit)) return std::nullopt;
  const std::optional<double> rate = parse_number(text.substr(0, text.size() - unit.size()));
  if (!rate || *rate < 1 / times.high || *rate > 1 / times.low)
    field.refuse(field.node.description() + " is not a positive number of " + std::string(unit),
                 forms);
  return rate;
}

/// "1h30m" or "2:15:00". Two fields with a colon could be hours or minutes, and are not taken.
std::optional<double> clock_time(std::string_view text) {
  const bool has_parts = text.find_first_of("0123456789", text.find_first_of("dhm")) != text.npos;
  if (std::ranges::count(text, ':') != (has_parts ? 0 : 2)) return std::nullopt;
  // Without a unit, the last number of "1h30" would count as seconds.
  if (has_parts && is_digit(text.back())) return std::nullopt;
  const std::optional<double> seconds = take_duration(text);
  const bool is_whole = text.empty() || text == "s" || text == "in";
  return is_whole && seconds >= times.low && seconds <= times.high ? seconds : std::nullopt;
}

/// A throughput, which only the scenario can turn into a step.
std::optional<ObservedLog> throughput_of(const Field& field) {
  constexpr auto units = std::to_array<std::pair<std::string_view, Pace::Unit>>({
      {"samples/s", Pace::Unit::sample},
      {"images/s", Pace::Unit::sample},
      {"img/s", Pace::Unit::sample},
      {"tokens/s", Pace::Unit::token},
      {"tok/s", Pace::Unit::token},
      {"tokens/s/gpu", Pace::Unit::token_of_a_gpu},
      {"tokens/gpu/s", Pace::Unit::token_of_a_gpu},
  });
  std::string text = plain_text(field.node);
  for (const std::string_view second : {"/second", "/sec"}) {
    if (const std::size_t at = text.find(second); at != text.npos)
      text.replace(at, second.size(), "/s");
  }
  for (const auto& [name, unit] : units) {
    if (!text.ends_with(name)) continue;
    std::string_view digits = text;
    const std::optional<double> rate = take_number(digits);
    if (digits != name || !(rate > 0.0))
      field.refuse(field.node.description() + " is not a positive number of " + std::string(name),
                   forms);
    const char* const source =
        unit == Pace::Unit::token_of_a_gpu ? "each GPU's rate" : "the rate of all GPUs together";
    return ObservedLog{field.node.description(), {.pace = Pace{unit, 1 / *rate, source}}};
  }
  return std::nullopt;
}

/// `figure` holds unless the text says what the time is of.
ObservedRun::Reading read_time(const Field& field, Figure figure) {
  std::string text = plain_text(field.node);
  for (const std::string_view unit : {"it/s", "steps/s", "step/s"}) {
    if (const auto rate = rate_of(field, text, unit)) return {Figure::step_time, 1 / *rate};
  }
  // What is read off a clock is hardly one step, so it must say what it is of.
  bool lacks_period = figure == Figure::step_time && text.find(':') != std::string::npos;
  for (const auto& [ending, period] : periods) {
    if (!text.ends_with(ending)) continue;
    text.resize(text.size() - ending.size());
    figure = period;
    lacks_period = false;
    break;
  }
  if (const auto seconds = clock_time(text); seconds && !lacks_period) return {figure, *seconds};
  if (text.find_first_of("/:") != std::string::npos || text.find_first_of("0123456789.-") != 0)
    field.refuse(field.node.description() + " is not a time or a size", forms);
  Seconds time;
  read({Node(text).at(field.node.place), field.key, times}, time);
  return {figure, time.value()};
}

void add(const Field& field, Figure figure, ObservedRun& run) {
  Bytes size;
  if (is_memory(figure)) read({field.node, field.key, sizes}, size);
  const ObservedRun::Reading reading =
      is_memory(figure) ? ObservedRun::Reading{figure, size.value()} : read_time(field, figure);
  if (std::ranges::count(run.readings, reading.figure, &ObservedRun::Reading::figure) > 0) {
    field.refuse("one run has two figures for " + std::string(name_of(reading.figure)),
                 "give each run apart, and each time in one unit, as in 90min");
  }
  run.readings.push_back(reading);
}

/// Whether `name` is a figure's, and not a change's.
bool add_named(const std::string& name, const Node& value, ObservedRun& run) {
  const std::string key = "observed." + name;
  const Field field{value, key};
  if (const std::optional<Figure> figure = figure_named(name)) {
    add(field, *figure, run);
    return true;
  }
  if (name == "log") {
    std::string words = field.name();
    run.log = take_log(words, value.place);
    if (!run.log) run.log = read_observed_log(words, value.place);
  } else if (name == name_of(JobFigure::preprocess_rate)) {
    std::optional<double> rate;
    for (const std::string_view unit : {"examples/s", "samples/s", "/s"}) {
      if (!rate) rate = rate_of(field, plain_text(value), unit);
    }
    if (!rate)
      field.refuse(value.description() + " is not a rate", "give samples a second, as in 43/s");
    run.job_readings.emplace_back(JobFigure::preprocess_rate, *rate);
  } else if (std::ranges::count(names<JobFigure>, name) > 0) {
    const bool is_total = name == name_of(JobFigure::total_steps);
    run.job_readings.emplace_back(is_total ? JobFigure::total_steps : JobFigure::epoch_steps,
                                  Field{value, key, {1, 1e15}}.number());
  } else {
    return false;
  }
  return true;
}

/// "12 h/run" is one item, and so is "gpu=RTX 4090".
std::vector<std::string> items_of(const std::string& text) {
  std::vector<std::string> items;
  for (const std::string& word : words_of(text)) {
    const bool is_unit = word.find('=') == std::string::npos &&
                         word.find_first_of("0123456789") != 0 && word[0] != '.';
    if (is_unit && !items.empty()) {
      items.back() += ' ' + word;
    } else {
      items.push_back(word);
    }
  }
  for (std::size_t index = 1; index + 1 < items.size(); ++index) {
    if (!parse_number(items[index]) || items[index - 1].find('=') == std::string::npos) continue;
    items[index - 1] += ' ' + items[index];
    items.erase(items.begin() + index);
  }
  return items;
}

std::string read_words(const Node& words, ObservedRun& run) {
  std::string changes;
  std::string text = words.text() ? *words.text() : words.description();
  run.log = take_log(text, words.place);
  for (const std::string& item : items_of(text)) {
    const std::size_t equals = item.find('=');
    const Node value = Node(item.substr(equals + 1)).at(words.place);  // All of it, without a '='.
    if (equals == std::string::npos) {
      if (std::optional<ObservedLog> rate = throughput_of({value, "observed"})) {
        run.log = std::move(rate);
        continue;
      }
      const bool is_size = plain_text(value).ends_with('b');
      add({value, "observed"}, is_size ? Figure::device : Figure::step_time, run);
    } else if (!add_named(plain_key(item.substr(0, equals)), value, run)) {
      changes += ' ' + item;
    }
  }
  return changes;
}

std::string read_keys(const Node::Map& members, ObservedRun& run) {
  std::string changes;
  for (const auto& [typed, value] : members) {
    const std::string name = plain_key(typed);
    if (name == "with") {
      if (!value.text())
        Field{value, "observed.with"}.refuse("holds words, not " + value.description(),
                                             "write it as in \"nodes=2 micro_batch=4\"");
      changes = *value.text();
    } else if (!add_named(name, value, run)) {
      std::vector<std::string_view> known(names<Figure>.begin(), names<Figure>.end());
      known.insert(known.end(), names<JobFigure>.begin(), names<JobFigure>.end());
      known.insert(known.end(), {"log", "with"});
      Field{value, "observed." + name.substr(0, 200)}.refuse(
          "is not a known key",
          suggestion(name, known, "the keys here are " + joined(known, ", ")));
    }
  }
  return changes;
}

}  // namespace

ObservedRun read_observed(const Node& run) {
  ObservedRun observed{.place = run.place};
  const std::string changes =
      run.map() ? read_keys(*run.map(), observed) : read_words(run, observed);
  if (observed.readings.empty() && observed.job_readings.empty() && !observed.log)
    Field{run, "observed"}.refuse("the run has no time or memory", forms);
  if (!changes.empty()) observed.changes = parse_changes(changes, run.place.text());
  return observed;
}

}  // namespace stepsim::formats
