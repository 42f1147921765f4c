#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace stepsim::formats {

/// A file or a flag.
struct Source {
  std::string name;
  std::string folder;  ///< What its relative paths start from. Empty: the working directory.
};

struct Place {
  std::shared_ptr<const Source> source;
  int line = 0;  ///< Zero where the source has no lines.

  /// The start of a source that is no file.
  [[nodiscard]] static Place named(std::string name);

  /// "job.yaml:6", "--set", or empty.
  [[nodiscard]] std::string text() const;
};

/// A JSON or YAML value, and where it was written. Lists and maps are immutable and shared, so
/// a copy is cheap.
class Node {
 public:
  using List = std::vector<Node>;
  using Map = std::vector<std::pair<std::string, Node>>;  ///< In the order written.

  Node() = default;
  Node(bool value) : value_(value) {}
  Node(int value) : value_(static_cast<double>(value)) {}
  Node(double value) : value_(value) {}
  Node(std::string value) : value_(std::move(value)) {}
  Node(std::string_view value) : value_(std::string(value)) {}
  Node(const char* value) : value_(std::string(value)) {}
  Node(List items);
  Node(Map members);

  /// Each gives null where the node is of another kind.
  [[nodiscard]] const bool* boolean() const { return std::get_if<bool>(&value_); }
  [[nodiscard]] const double* number() const { return std::get_if<double>(&value_); }
  [[nodiscard]] const std::string* text() const { return std::get_if<std::string>(&value_); }
  [[nodiscard]] const List* list() const;
  [[nodiscard]] const Map* map() const;
  [[nodiscard]] const Node* find(std::string_view key) const;

  [[nodiscard]] bool is_null() const { return value_.index() == 0; }

  /// For messages: `"abc"`, `12`, `a list`.
  [[nodiscard]] std::string description() const;

  [[nodiscard]] Node at(Place where) const;

  Place place;

 private:
  std::variant<std::monostate, bool, double, std::string, std::shared_ptr<const List>,
               std::shared_ptr<const Map>>
      value_;
};

/// "a.b", or "b" where `parent` is empty.
[[nodiscard]] std::string dotted(const std::string& parent, const std::string& name);

/// Nests members with dotted keys: {"a.b": 1, "a.c": 2} becomes {"a": {"b": 1, "c": 2}}.
/// Members that share a first part must be adjacent.
[[nodiscard]] Node nested(const Node::Map& flat);

/// `text` in quotation marks, cut short where it would flood a message.
[[nodiscard]] std::string quote(std::string_view text);

}  // namespace stepsim::formats
