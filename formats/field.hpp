#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "core/keys.hpp"
#include "core/names.hpp"
#include "formats/node.hpp"

namespace stepsim::formats {

/// A value under its key. Each reading accepts what people type, or throws an InputError that
/// gives the place, the key and the fix.
struct Field {
  const Node& node;
  std::string_view key;
  Limits limits;

  [[noreturn]] void refuse(std::string problem, std::string fix) const;

  /// Another value under the same key: an item of a list.
  [[nodiscard]] Field with(const Node& item) const { return {item, key, limits}; }

  /// The items of a list, or the value itself as the only one.
  [[nodiscard]] std::span<const Node> items() const;

  [[nodiscard]] bool boolean() const;
  [[nodiscard]] double number() const;
  [[nodiscard]] int whole_number() const;

  /// Text. A number counts too, since `4090` is a name.
  [[nodiscard]] std::string name() const;

  /// The index of the value among `choices`, letter case and punctuation aside.
  [[nodiscard]] std::size_t choice(std::span<const std::string_view> choices) const;

  template <class Enum>
  [[nodiscard]] Enum choice() const {
    return static_cast<Enum>(choice(names<Enum>));
  }
};

/// Lower case, without blanks, hyphens, underscores and dots: "ZeRO-3" is "zero3".
[[nodiscard]] std::string squashed(std::string_view text);

/// A key as it is declared: lower case, with `_` for `-`.
[[nodiscard]] std::string plain_key(std::string_view typed);

/// `did you mean "x"?`, or `otherwise` where no candidate is near.
[[nodiscard]] std::string suggestion(std::string_view typed,
                                     std::span<const std::string_view> candidates,
                                     std::string otherwise);

/// The value under `name`, which must be there.
[[nodiscard]] Field member(const Node& parent, std::string_view name);

}  // namespace stepsim::formats
