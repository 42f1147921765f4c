#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "formats/node.hpp"

namespace stepsim::formats {

inline constexpr std::size_t largest_input = 64'000'000;
inline constexpr int deepest_input = 64;

/// A scenario refuses a repeated key. The libraries that read a job's own files let the last win.
enum class Repeats { refused, last_wins };

/// Turns a parser's events into a tree. Stops as soon as the tree is too large or too deep.
class TreeBuilder {
 public:
  /// A finished value, with its extent were it written out in full.
  struct Subtree {
    Node node;
    std::size_t bytes = 0;
    int depth = 0;
  };

  /// `start` has line 1 for a file, and line 0 for a flag.
  explicit TreeBuilder(Place start, Repeats repeats = Repeats::refused)
      : start_(std::move(start)), repeats_(repeats) {}

  [[nodiscard]] Place place(int line) const { return {start_.source, start_.line == 0 ? 0 : line}; }
  [[nodiscard]] bool expects_key() const;

  void key(std::string name, int line);
  Subtree scalar(Node value, int line);
  void alias(const Subtree& earlier, int line);
  void open_list(int line) { open(false, line); }
  void open_map(int line) { open(true, line); }
  Subtree close();
  [[noreturn]] void refuse_depth(int line) const;

  [[nodiscard]] const Node& root() const { return root_; }

 private:
  struct Open {
    bool is_map = false;
    int line = 0;
    std::size_t bytes_before = 0;
    int depth = 1;
    bool has_key = false;
    Node::List items;
    Node::Map members;
  };

  void open(bool is_map, int line);
  void grow(std::size_t bytes, int depth, int line);
  void attach(Node value, int depth, int line);
  void refuse_repeats(const Node::Map& members) const;

  Place start_;
  Repeats repeats_;
  std::vector<Open> open_;
  std::size_t bytes_ = 0;
  Node root_;
};

}  // namespace stepsim::formats
