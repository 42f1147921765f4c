#include "report/findings.hpp"

#include <fmt/format.h>

#include "core/words.hpp"

namespace stepsim::report {
namespace {

std::string factor_text(double factor) {
  return fmt::format("{:.{}f}x", factor, factor < 3 ? 2 : factor < 30 ? 1 : 0);
}

std::string title_of(const Finding& finding, int number) {
  std::string title = fmt::format("{}. {} ({})", number, finding.cause, name_of(finding.certainty));
  if (!finding.speedup) return title;
  title += fmt::format(": {} the speed with the fix", factor_text(*finding.speedup));
  if (finding.certainty == Certainty::suspected) return title + ", if this is the cause";
  if (const auto& range = finding.speedup_range;
      range && factor_text(range->low) != factor_text(range->high))
    title += fmt::format(", likely {} to {}", factor_text(range->low), factor_text(range->high));
  return title;
}

/// A command that is too long for the page goes on after a backslash, as the shell reads it. One
/// with quotation marks is broken only outside them.
void add_command(Page& page, std::string_view command) {
  std::string line = "  Check:  ";
  std::size_t last_blank = 0;
  char open_quote = 0;
  for (const char letter : command) {
    if (letter == open_quote) {
      open_quote = 0;
    } else if (open_quote == 0 && (letter == '\'' || letter == '"')) {
      open_quote = letter;
    }
    line += letter;
    if (line.size() > Page::width - 2 && last_blank > 0) {
      page.verbatim(line.substr(0, last_blank).append("\\\n"));
      line.replace(0, last_blank, 12, ' ');
      last_blank = 0;
    }
    if (letter == ' ' && open_quote == 0) last_blank = line.size();
  }
  page.verbatim(line + '\n');
}

}  // namespace

void add_findings(Page& page, std::span<const Finding> findings, int first) {
  for (const Finding& finding : findings) {
    page.heading(title_of(finding, first++));
    page.paragraph(finding.evidence, 2);
    if (!finding.check.empty()) add_command(page, finding.check);
    std::vector<Page::Row> rows;
    if (!finding.fix.empty()) rows.push_back({"Fix:  ", finding.fix});
    for (const std::string& line : finding.lines) rows.push_back({"      ", line});
    page.table(rows);
  }
}

}  // namespace stepsim::report
