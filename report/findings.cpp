#include "report/findings.hpp"

#include <fmt/format.h>

namespace stepsim::report {
namespace {

std::string title_of(const Finding& finding, int number) {
  std::string title = fmt::format("{}. {} ({}{})", number, finding.cause,
                                  finding.kind == FindingKind::advice ? "advice, " : "",
                                  name_of(finding.certainty));
  if (!finding.speedup) return title;
  title += fmt::format(": {} the speed with the fix", times_text(*finding.speedup));
  if (const auto& range = finding.speedup_range;
      range && times_text(range->low) != times_text(range->high))
    title += fmt::format(", likely {} to {}", times_text(range->low), times_text(range->high));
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
    if (!finding.fix.empty())
      rows.push_back({finding.certainty == Certainty::shown ? "Fix:  " : "If so:", finding.fix});
    for (const std::string& line : finding.lines) rows.push_back({"      ", line});
    for (const OtherFix& other : finding.other_fixes)
      rows.push_back({"Or:", fmt::format("({}) {}", times_text(other.speedup), other.fix)});
    page.table(rows);
  }
}

}  // namespace stepsim::report
