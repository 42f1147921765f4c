#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "formats/field.hpp"
#include "formats/node.hpp"

namespace stepsim::formats {

/// A file of data/ whose rows are found by the names that people type.
class Catalog {
 public:
  struct Row {
    std::string name;
    Node value;
    std::vector<std::string> aliases;
  };

  /// Splits a typed name into the words that tell rows apart.
  using Words = std::vector<std::string> (*)(std::string_view name);

  /// `kind` is what a row is called in messages, and `topic` the argument of `stepsim list`.
  Catalog(std::string_view topic, std::string_view kind, Words words);

  [[nodiscard]] const std::vector<Row>& rows() const { return rows_; }

  /// The row with this name or alias, or null.
  [[nodiscard]] const Row* find(std::string_view typed) const;

  /// The names of the rows of which a name or alias has all of the words of `typed`.
  [[nodiscard]] std::vector<std::string_view> candidates(std::string_view typed) const;

  /// Says which rows the field's value may have meant.
  [[noreturn]] void refuse(const Field& field, std::string_view other_way = {}) const;

 private:
  std::string topic_;
  std::string kind_;
  Words words_;
  std::vector<Row> rows_;
  std::map<std::string, std::size_t> by_spelling_;
};

/// Each is parsed at its first use.
[[nodiscard]] const Catalog& gpu_catalog();
[[nodiscard]] const Catalog& machine_catalog();
[[nodiscard]] const Catalog& model_catalog();

}  // namespace stepsim::formats
