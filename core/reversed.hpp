#pragma once

namespace stepsim {

/// For a range-based `for`. Clang 14, whose linter we run, cannot compile std::views::reverse.
template <class Container>
[[nodiscard]] auto reversed(Container& items) {
  struct Reversed {
    Container& items;
    [[nodiscard]] auto begin() const { return items.rbegin(); }
    [[nodiscard]] auto end() const { return items.rend(); }
  };
  return Reversed{items};
}

}  // namespace stepsim
