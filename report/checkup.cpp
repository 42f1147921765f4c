#include "report/checkup.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/words.hpp"
#include "report/findings.hpp"
#include "report/phrases.hpp"

namespace stepsim::report {
namespace {

std::string verdict(const Checkup& checkup) {
  const auto shown = std::ranges::count(checkup.findings, Certainty::shown, &Finding::certainty);
  const auto suspected = std::ssize(checkup.findings) - shown;
  if (checkup.findings.empty()) {
    if (checkup.passed.empty()) return "Nothing could be checked on this machine.";
    return fmt::format("{}: {} passed{}.",
                       checkup.cluster.gpu.stated()
                           ? "This machine looks healthy"
                           : "Nothing is wrong with the host, but no GPU could be asked",
                       counted(checkup.passed.size(), "check"),
                       checkup.not_checked.empty()
                           ? ""
                           : fmt::format(", and {} could not be made", checkup.not_checked.size()));
  }
  if (shown == 0) return fmt::format("This machine may have {}.", counted(suspected, "problem"));
  return fmt::format("This machine has {}{}.", counted(shown, "problem"),
                     suspected == 0 ? "" : fmt::format(", and may have {} more", suspected));
}

/// A command is never wrapped, so that it can be pasted.
void add_finding(Page& page, Finding finding, int number) {
  const std::size_t end = finding.fix.find('\n');
  const std::string command = end == std::string::npos ? "" : finding.fix.substr(end + 1);
  finding.fix.resize(std::min(end, finding.fix.size()));
  add_findings(page, {&finding, 1}, number);
  if (!command.empty()) page.verbatim(fmt::format("{:10}{}\n", "", command));
}

/// Checks with one reason share a line.
std::vector<std::string> reasons_of(const std::vector<LeftOut>& checks) {
  std::vector<LeftOut> groups;
  for (const LeftOut& check : checks) {
    const auto group = std::ranges::find(groups, check.reason, &LeftOut::reason);
    if (group == groups.end()) {
      groups.push_back(check);
    } else {
      group->what.append(", ").append(check.what);
    }
  }
  std::vector<std::string> lines;
  lines.reserve(groups.size());
  for (const auto& [what, reason] : groups) lines.push_back(fmt::format("{}: {}.", what, reason));
  return lines;
}

}  // namespace

std::string checkup_text(const Checkup& checkup, Colour colour) {
  Page page(colour);
  page.answer(verdict(checkup), !checkup.findings.empty());
  int number = 0;
  for (const Finding& finding : checkup.findings) add_finding(page, finding, ++number);

  std::vector<Page::Row> rows;
  rows.reserve(checkup.machine.size());
  for (const auto& [part, text] : checkup.machine) rows.push_back({part, text});
  if (!rows.empty()) page.heading("The machine");
  page.table(rows);
  if (!checkup.passed.empty()) {
    page.heading("Passed");
    page.paragraph(joined(checkup.passed, ", "), 2);
  }
  if (!checkup.not_checked.empty()) page.heading("Not checked");
  page.bullets(reasons_of(checkup.not_checked));
  if (!checkup.notes.empty()) page.heading("Notes");
  page.bullets(checkup.notes);
  return page.text();
}

}  // namespace stepsim::report
