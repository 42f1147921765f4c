#include <fmt/format.h>

#include <algorithm>

#include "core/words.hpp"
#include "formats/jobs/editing/splices.hpp"
#include "formats/json.hpp"
#include "formats/quantity.hpp"

namespace stepsim::formats::jobs {
namespace {

std::string python_value(const Put& put) {
  if (put.value.empty()) return "None";
  const bool is_code =
      put.name == "activation_remat" || put.value.starts_with('[') || parse_number(put.value);
  if (is_code || is_one_of(put.value, {"true", "false"})) return in_case_of("True", put.value);
  return std::string(trimmed(json_text(put.value)));
}

/// Before the first import from torchtitan.
Splice import_splice(const Job& job, const std::string& line) {
  const std::string text = shell::string_of(job.settings.config);
  const std::vector<std::string> words = split(text, " \n,()");
  if (std::ranges::count(words, line.substr(line.rfind(' ') + 1)) > 0) return {};
  const std::size_t at =
      text.starts_with("from torchtitan") ? 0 : text.find("\nfrom torchtitan") + 1;
  return {{job.settings.config[at].at, job.settings.config[at].at}, line + '\n'};
}

/// As the first keyword of a call.
Splice keyword_splice(const Job& job, shell::Span start, const std::string& keyword) {
  const std::string_view rest = job.sources.excerpt({start.begin, start.begin + 200});
  if (!rest.starts_with('\n') && !rest.starts_with('\r'))
    return {start, rest.starts_with(')') ? keyword : keyword + ", "};
  const std::string_view next = rest.substr(rest.find('\n') + 1);
  return {start, fmt::format("\n{}{},", next.substr(0, next.find_first_not_of(" \t")), keyword)};
}

/// Before `return config`.
Splice statement_splice(const Job& job, shell::Span statement, const std::string& assignment) {
  const std::vector<std::string> words = split(job.sources.excerpt(statement), " \t#");
  if (words.size() < 2 || words[1].find_first_of("(.") != std::string::npos) return {};
  const shell::Sources::File& file = *job.sources.file_at(statement.begin);
  const std::uint32_t line = *(std::ranges::upper_bound(file.line_starts, statement.begin) - 1);
  return {
      {statement.begin, statement.begin},
      fmt::format("{}.{}\n{}", words[1], assignment, job.sources.excerpt({line, statement.begin}))};
}

}  // namespace

Splice recipe_splice(const Job& job, const Put& put) {
  const Sheet& sheet = job.settings;
  if (sheet.config.empty()) return {};
  if (put.name == "import") return import_splice(job, put.value);
  const std::string value = python_value(put);
  if (const auto entry = sheet.entries.find(put.name);
      entry != sheet.entries.end() && entry->second.form == Form::recipe) {
    return entry->second.unknown ? Splice{} : Splice{entry->second.first_written, value};
  }
  const std::size_t dot = put.name.find('.');
  if (const Entry* call = dot == std::string::npos ? nullptr : sheet.find(put.name.substr(0, dot)))
    return keyword_splice(job, call->whole, fmt::format("{}={}", put.name.substr(dot + 1), value));
  const Entry* const last = sheet.find("return");
  return last ? statement_splice(job, last->whole, fmt::format("{} = {}", put.name, value))
              : Splice{};
}

}  // namespace stepsim::formats::jobs
