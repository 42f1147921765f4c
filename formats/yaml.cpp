#include "formats/yaml.hpp"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/node/node.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "core/error.hpp"
#include "core/words.hpp"
#include "formats/quantity.hpp"
#include "formats/tree_builder.hpp"

namespace stepsim::formats {
namespace {

Node typed(const std::string& plain) {
  const std::string word = lower_case(plain);
  if (word == "true" || word == "false") return word == "true";
  if (const auto number = parse_number(plain)) return *number;
  return plain;
}

class YamlEvents final : public YAML::EventHandler {
 public:
  YamlEvents(const Place& start, Repeats repeats) : tree_(start, repeats) {}

  [[nodiscard]] const TreeBuilder& tree() const { return tree_; }

  void OnDocumentStart(const YAML::Mark&) override {}
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    remember(anchor, tree_.scalar({}, mark.line + 1));
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    if (tree_.expects_key()) {
      tree_.key(text, mark.line + 1);
      remember(anchor, {text, text.size()});
    } else {
      const bool is_text = tag == "!" || tag == "tag:yaml.org,2002:str";
      remember(anchor, tree_.scalar(is_text ? Node(text) : typed(text), mark.line + 1));
    }
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto earlier = anchored_.find(anchor);
    if (earlier == anchored_.end()) {
      throw InputError("", "an alias is used inside the value that it names", "remove it",
                       tree_.place(mark.line + 1).text());
    }
    tree_.alias(earlier->second, mark.line + 1);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    tree_.open_list(mark.line + 1);
    open_anchors_.push_back(anchor);
  }

  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    tree_.open_map(mark.line + 1);
    open_anchors_.push_back(anchor);
  }

  void OnSequenceEnd() override { OnMapEnd(); }
  void OnMapEnd() override {
    remember(open_anchors_.back(), tree_.close());
    open_anchors_.pop_back();
  }

 private:
  void remember(YAML::anchor_t anchor, TreeBuilder::Subtree value) {
    if (anchor != YAML::NullAnchor) anchored_[anchor] = std::move(value);
  }

  TreeBuilder tree_;
  std::vector<YAML::anchor_t> open_anchors_;
  std::map<YAML::anchor_t, TreeBuilder::Subtree> anchored_;
};

/// yaml-cpp scans to the end of a bracket before it reports the start, at 300 bytes a character.
/// This count is blind to quotes and comments, so it acts only far beyond the limit.
void refuse_endless_brackets(std::string_view text, const TreeBuilder& tree) {
  int open = 0;
  int line = 1;
  for (const char letter : text) {
    if (letter == '\n') ++line;
    if ((letter == ']' || letter == '}') && open > 0) --open;
    if ((letter == '[' || letter == '{') && ++open > 100 * deepest_input) tree.refuse_depth(line);
  }
}

std::string likely_fix(std::string_view text) {
  const auto holds = [&](std::string_view part) { return text.find(part) != text.npos; };
  if (holds("```")) return "remove the ``` lines that came with it";
  if (holds("\u00a0"))
    return "replace its no-break spaces, as pasted from a web page, with plain ones";
  if (holds("\n\t")) return "indent with spaces, not tabs";
  return "check the brackets, the indentation, and the space after each colon";
}

}  // namespace

Node parse_yaml(const std::string& written, const Place& start, Repeats repeats) {
  std::string text = written;
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  YamlEvents first(start, repeats);
  refuse_endless_brackets(text, first.tree());
  try {
    std::istringstream stream(text);
    YAML::Parser parser(stream);
    parser.HandleNextDocument(first);
    YamlEvents second(start, repeats);
    if (parser.HandleNextDocument(second) && (!second.tree().root().is_null() || parser)) {
      throw InputError("", "more follows the end of the YAML document",
                       text.find("\u00a0") == text.npos
                           ? "remove it; for several scenarios, write a list"
                           : likely_fix(text),
                       second.tree().root().place.text());
    }
  } catch (const YAML::Exception& error) {
    throw InputError("", "not valid YAML: " + error.msg, likely_fix(text),
                     first.tree().place(error.mark.line + 1).text());
  }
  return first.tree().root();
}

}  // namespace stepsim::formats
