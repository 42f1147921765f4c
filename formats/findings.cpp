#include "formats/findings.hpp"

#include "formats/changes.hpp"
#include "formats/values.hpp"

namespace stepsim::formats {
namespace {

Node other_fixes_node(std::span<const OtherFix> others) {
  Node::List nodes;
  nodes.reserve(others.size());
  for (const auto& [fix, changes, speedup] : others) {
    nodes.emplace_back(
        Node::Map{{"fix", fix}, {"changes", key_changes_node(changes)}, {"speedup", speedup}});
  }
  return nodes;
}

Node finding_node(const Finding& finding) {
  return Node::Map{
      {"cause", finding.cause},
      {"kind", name_of(finding.kind)},
      {"certainty", name_of(finding.certainty)},
      {"evidence", finding.evidence},
      {"fix", finding.fix},
      {"lines", text_list(finding.lines)},
      {"changes", key_changes_node(finding.changes)},
      {"speedup", finding.speedup ? Node(*finding.speedup) : Node()},
      {"speedup_range", finding.speedup_range ? range_node(*finding.speedup_range) : Node()},
      {"check", finding.check.empty() ? Node() : Node(finding.check)},
      {"would_need", key_changes_node(finding.would_need)},
      {"other_fixes", other_fixes_node(finding.other_fixes)},
  };
}

}  // namespace

Node key_changes_node(std::span<const KeyChange> changes) {
  Node::Map members;
  members.reserve(changes.size());
  for (const KeyChange& change : changes)
    members.emplace_back(change.key, parse_change(text_of({&change, 1}), "a fix").value);
  return members;
}

Node findings_node(std::span<const Finding> findings) {
  Node::List nodes;
  nodes.reserve(findings.size());
  for (const Finding& finding : findings) nodes.push_back(finding_node(finding));
  return nodes;
}

}  // namespace stepsim::formats
