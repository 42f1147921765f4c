#include "formats/tree_builder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/error.hpp"

namespace stepsim::formats {
namespace {

/// YAML's `<<: *defaults`: the members of other maps, unless this one has its own.
Node::Map with_merges(Node::Map members) {
  const auto merge = std::ranges::find(members, "<<", &Node::Map::value_type::first);
  if (merge == members.end()) return members;
  const Node::List others =
      merge->second.list() ? *merge->second.list() : Node::List{merge->second};
  if (!std::ranges::all_of(others, &Node::map)) return members;

  members.erase(merge);
  std::set<std::string> taken;
  for (const auto& member : members) taken.insert(member.first);
  for (const Node& other : others) {
    for (const auto& member : *other.map()) {
      if (taken.insert(member.first).second) members.push_back(member);
    }
  }
  return members;
}

void drop_repeats(Node::Map& members) {
  std::map<std::string, int> left;
  for (const auto& member : members) ++left[member.first];
  Node::Map kept;
  for (auto& member : members) {
    if (--left[member.first] == 0) kept.push_back(std::move(member));
  }
  members = std::move(kept);
}

}  // namespace

bool TreeBuilder::expects_key() const {
  return !open_.empty() && open_.back().is_map && !open_.back().has_key;
}

void TreeBuilder::key(std::string name, int line) {
  grow(name.size(), 0, line);
  open_.back().members.emplace_back(std::move(name), Node{}.at(place(line)));
  open_.back().has_key = true;
}

TreeBuilder::Subtree TreeBuilder::scalar(Node value, int line) {
  Subtree leaf{std::move(value)};
  leaf.bytes = 1 + (leaf.node.text() ? leaf.node.text()->size() : 1);
  alias(leaf, line);
  return leaf;
}

void TreeBuilder::alias(const Subtree& earlier, int line) {
  grow(earlier.bytes, earlier.depth, line);
  attach(earlier.node, earlier.depth, line);
}

void TreeBuilder::open(bool is_map, int line) {
  const std::size_t before = bytes_;
  grow(2, 1, line);
  open_.push_back({is_map, line, before});
}

TreeBuilder::Subtree TreeBuilder::close() {
  if (repeats_ == Repeats::last_wins) drop_repeats(open_.back().members);
  refuse_repeats(open_.back().members);
  Open done = std::move(open_.back());
  open_.pop_back();
  Node node =
      done.is_map ? Node(with_merges(std::move(done.members))) : Node(std::move(done.items));
  attach(node, done.depth, done.line);
  return {std::move(node), bytes_ - done.bytes_before, done.depth};
}

void TreeBuilder::grow(std::size_t bytes, int depth, int line) {
  bytes_ += bytes;
  if (bytes_ > largest_input) {
    throw InputError("", "the input is over 64 MB with its aliases expanded",
                     "use fewer aliases, or split it into several files", place(line).text());
  }
  if (std::ssize(open_) + depth > deepest_input) refuse_depth(line);
}

void TreeBuilder::refuse_depth(int line) const {
  throw InputError("", fmt::format("the input is nested over {} levels deep", deepest_input),
                   "a scenario needs only a few; is this the right file?", place(line).text());
}

void TreeBuilder::attach(Node value, int depth, int line) {
  if (expects_key()) {
    throw InputError("", fmt::format("a key is expected, not {}", value.description()),
                     "write \"key: value\"", place(line).text());
  }
  value.place = place(line);
  if (open_.empty()) {
    root_ = std::move(value);
    return;
  }
  Open& parent = open_.back();
  parent.depth = std::max(parent.depth, depth + 1);
  if (parent.is_map) {
    Node& member = parent.members.back().second;
    value.place = member.place;  // Messages point at the key.
    member = std::move(value);
    parent.has_key = false;
  } else {
    parent.items.push_back(std::move(value));
  }
}

void TreeBuilder::refuse_repeats(const Node::Map& members) const {
  std::map<std::string_view, int> lines;
  for (const auto& [name, value] : members) {
    const auto [first, is_new] = lines.emplace(name, value.place.line);
    if (is_new) continue;
    std::string key;
    for (std::size_t level = 0; level + 1 < open_.size(); ++level) {
      if (open_[level].is_map) key += open_[level].members.back().first + '.';
    }
    const std::string other =
        first->second == 0 ? "" : fmt::format(", first on line {}", first->second);
    throw InputError(key + name, "is given twice" + other, "keep one", value.place.text());
  }
}

}  // namespace stepsim::formats
