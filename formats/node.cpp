#include "formats/node.hpp"

#include <fmt/format.h>

#include <set>

namespace stepsim::formats {

Place Place::named(std::string name) {
  return {std::make_shared<const Source>(Source{std::move(name)})};
}

std::string Place::text() const {
  if (!source) return {};
  return line == 0 ? source->name : fmt::format("{}:{}", source->name, line);
}

Node::Node(List items) : value_(std::make_shared<const List>(std::move(items))) {}
Node::Node(Map members) : value_(std::make_shared<const Map>(std::move(members))) {}

const Node::List* Node::list() const {
  const auto* held = std::get_if<std::shared_ptr<const List>>(&value_);
  return held ? held->get() : nullptr;
}

const Node::Map* Node::map() const {
  const auto* held = std::get_if<std::shared_ptr<const Map>>(&value_);
  return held ? held->get() : nullptr;
}

const Node* Node::find(std::string_view key) const {
  if (!map()) return nullptr;
  for (const auto& [name, value] : *map()) {
    if (name == key) return &value;
  }
  return nullptr;
}

std::string Node::description() const {
  if (boolean()) return *boolean() ? "true" : "false";
  if (number()) return fmt::format("{}", *number());
  if (text()) return quote(*text());
  if (list()) return list()->empty() ? "an empty list" : "a list";
  return map() ? "a set of keys" : "nothing";
}

Node Node::at(Place where) const {
  Node moved = *this;
  moved.place = std::move(where);
  return moved;
}

std::string dotted(const std::string& parent, const std::string& name) {
  return parent.empty() ? name : parent + '.' + name;
}

Node nested(const Node::Map& flat) {
  Node::Map members;
  std::set<std::string_view> leaves;
  for (auto next = flat.begin(); next != flat.end();) {
    const std::size_t dot = next->first.find('.');
    const std::string head = next->first.substr(0, dot);
    // A key that is also the start of others cannot hold them, so those stay dotted.
    if (dot == std::string::npos || leaves.contains(head)) {
      leaves.insert(next->first);
      members.push_back(*next++);
      continue;
    }
    Node::Map inner;
    for (; next != flat.end() && next->first.starts_with(head + '.'); ++next) {
      inner.emplace_back(next->first.substr(dot + 1), next->second);
    }
    members.emplace_back(head, nested(inner));
  }
  return members;
}

std::string quote(std::string_view text) {
  constexpr std::size_t most = 200;
  std::string shown;
  for (const char letter : text.substr(0, most)) {
    const auto code = static_cast<unsigned char>(letter);
    shown += code < ' ' ? fmt::format("\\x{:02x}", code) : std::string(1, letter);
  }
  return '"' + shown + (text.size() > most ? "...\"" : "\"");
}

}  // namespace stepsim::formats
