#include "formats/jobs/editing/splices.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/words.hpp"

namespace stepsim::formats::jobs {
namespace {

using shell::Span;

/// The line that holds an address, without its end.
struct Line {
  std::uint32_t begin = 0;
  std::uint32_t next = 0;  ///< The start of the line after it.
  std::string_view text;
  bool continues_another = false;

  Line(const Job& job, std::uint32_t address) {
    const shell::Sources::File& file = *job.sources.file_at(address);
    const auto following = std::ranges::upper_bound(file.line_starts, address);
    begin = *(following - 1);
    next = following == file.line_starts.end() ? file.first + file.text.size() : *following;
    text = job.sources.excerpt({begin, next});
    while (text.ends_with('\n') || text.ends_with('\r')) text.remove_suffix(1);
    const std::string_view before = std::string_view(file.text).substr(0, begin - file.first);
    continues_another = before.ends_with("\\\n") || before.ends_with("\\\r\n");
  }
  [[nodiscard]] std::string_view indent() const {
    return text.substr(0, text.find_first_not_of(" \t"));
  }
};

/// Takes the words out, and their line too if nothing else is on it.
Splice without(const Job& job, Span words) {
  if (!words) return {};
  const Line line(job, words.begin);
  const std::size_t start = words.begin - line.begin;
  const std::size_t end = std::min<std::size_t>(words.end - line.begin, line.text.size());
  const std::string_view before = trimmed(line.text.substr(0, start));
  const std::string_view after = trimmed(line.text.substr(end));
  if (words.end > line.next) return {words};
  if (before.empty() || before == "export") {
    const bool ends_command = after.empty() || after.starts_with('#');
    if (after == "\\" || (ends_command && !line.continues_another))
      return {{line.begin, line.next}};
    if (after.empty()) {  // The last line of a command: the backslash before it goes too.
      const Line previous(job, line.begin - 1);
      const std::size_t kept = previous.text.find_last_not_of(" \t\\") + 1;
      return {{static_cast<std::uint32_t>(previous.begin + kept), words.end}};
    }
  }
  if (end < line.text.size() && line.text[end] == ' ') return {{words.begin, words.end + 1}};
  return {{words.begin - (start > 0 && line.text[start - 1] == ' ' ? 1 : 0), words.end}};
}

std::string as_words(const Job& job, const std::string& value, Form form) {
  if (value.starts_with('[')) {
    const bool takes_commas = form != Form::flag || job.front_end == &llama_factory;
    return joined(split(value, "[,]"), takes_commas ? "," : " ");
  }
  if (value.find_first_of(" \t\n\"'$`\\;&|<>()*?#!{}") == std::string::npos) return value;
  std::string quoted = "'";
  for (const char letter : value)
    quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return quoted + '\'';
}

bool switches_are_bare(const Job& job) {
  return job.front_end == &megatron || job.front_end == &torchtitan ||
         job.front_end == &own_script || job.front_end == &trainer;
}

/// With `is_last`, it comes after any other flag of its name, and so beats it.
Splice new_flag(const Job& job, const Put& put, bool is_last) {
  const Sheet& sheet = job.*put.sheet;
  if (!sheet.last_word || put.value.empty()) return {};
  std::string name = put.name;
  if (job.front_end == &megatron && put.sheet == &Job::settings)
    std::ranges::replace(name, '_', '-');
  const bool takes_assignments = put.sheet == &Job::settings && !sheet.config.empty() &&
                                 (job.front_end == &torchtune || job.front_end == &llama_factory);
  std::string flag = takes_assignments
                         ? fmt::format("{}={}", name, as_words(job, put.value, Form::assignment))
                         : fmt::format("--{} {}", name, as_words(job, put.value, Form::flag));
  if (put.value == "true" && switches_are_bare(job)) flag = "--" + name;

  const Line line(job, sheet.last_word.begin);
  const Span after{sheet.last_word.end, sheet.last_word.end};
  if (!line.continues_another || put.sheet != &Job::settings ||
      !trimmed(line.text).starts_with("--"))
    return {after, ' ' + flag};
  if (is_last) return {after, fmt::format(" \\\n{}{}", line.indent(), flag)};
  return {{line.begin, line.begin}, fmt::format("{}{} \\\n", line.indent(), flag)};
}

/// After the comments at the top, since `#SBATCH` lines must stay first.
Splice new_variable(const Job& job, const Put& put) {
  if (!job.script_file || put.value.empty()) return {};
  for (const shell::View line : shell::split(job.script_file->letters, "\n")) {
    const std::string text = shell::string_of(line);
    if (trimmed(text).empty() || trimmed(text).starts_with('#')) continue;
    return {{line.front().at, line.front().at},
            fmt::format("export {}={}\n", put.name, as_words(job, put.value, Form::variable))};
  }
  return {};
}

Splice variable_splice(const Job& job, const Entry& entry, const Put& put) {
  if (!put.value.empty() && entry.first_written) return {entry.first_written, put.value};
  if (entry.at == 0) return {};
  const Line line(job, entry.at);
  const std::size_t start = line.text.rfind(entry.name + '=', entry.at - line.begin);
  if (start == std::string_view::npos) return {};
  const std::size_t end =
      std::min(line.text.find_first_of(" \t;", entry.at - line.begin), line.text.size());
  const Span assignment{static_cast<std::uint32_t>(line.begin + start),
                        static_cast<std::uint32_t>(line.begin + end)};
  return put.value.empty() ? without(job, assignment)
                           : Splice{assignment, fmt::format("{}={}", entry.name, put.value)};
}

Splice flag_splice(const Job& job, const Entry& entry, const Put& put, Site site) {
  if (put.value.empty() || (entry.is_bare && put.value == "false" && switches_are_bare(job)))
    return without(job, entry.whole);
  if (entry.is_bare)
    return entry.whole ? Splice{entry.whole, fmt::format("--{} {}", entry.name, put.value)}
                       : new_flag(job, put, true);
  const std::string words = as_words(job, in_case_of(entry.value, put.value), entry.form);
  const bool needs_quotes = words.starts_with('\'') || holds(words, " ");
  if (site == Site::assignment && entry.first_written && !needs_quotes)
    return {entry.first_written, words};
  if (entry.as_passed) return {entry.as_passed, words};
  return put.sheet == &Job::settings ? new_flag(job, put, true)
                                     : Splice{entry.first_written, words};
}

bool already_holds(const Entry* entry, const std::string& value) {
  if (!entry) return value.empty() || value == "false";
  if (value.empty()) return entry->form == Form::fallback;
  if (entry->unknown) return false;
  if (value == "true" || value == "false") return entry->is_on() == (value == "true");
  const Entry fresh{.value = lower_case(value)};
  if (fresh.number()) return fresh.number() == entry->number();
  return fresh.items() == Entry{.value = entry->word()}.items();
}

}  // namespace

Splice splice_for(const Job& job, const Put& put, Site site) {
  const Sheet& sheet = job.*put.sheet;
  const Entry* const entry = sheet.find(put.name);
  const bool is_on_by_default =
      put.value == "false" && (put.sheet != &Job::settings || holds(put.name, "reshard"));
  if (already_holds(entry, put.value) && (entry || !is_on_by_default)) return {};
  if (put.sheet == &Job::environment)
    return entry && entry->form == Form::variable ? variable_splice(job, *entry, put)
                                                  : new_variable(job, put);
  if (put.sheet == &Job::settings && job.front_end == &torchtitan_recipe)
    return recipe_splice(job, put);
  if (!entry || entry->form == Form::fallback)
    return sheet.config.empty() ? new_flag(job, put, false)
                                : config_splice(sheet, put.name, put.value);
  if (entry->form != Form::config) return flag_splice(job, *entry, put, site);

  // DeepSpeed's sheet has settings that were written in the others.
  for (const Sheet* holder : {&sheet, &job.accelerate, &job.settings}) {
    if (holder->lines.contains(entry->path)) return config_splice(*holder, entry->path, put.value);
  }
  return {};
}

}  // namespace stepsim::formats::jobs
