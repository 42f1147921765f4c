#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "formats/shell/sources.hpp"

namespace stepsim::formats::jobs {

/// Python source, as far as one needs it to find functions, calls and the values of assignments.
/// Places are indices into the file's letters.
class PythonCode {
 public:
  struct Function {
    std::size_t parameters = 0;  ///< At the opening bracket.
    std::size_t body = 0;
    std::size_t end = 0;
  };

  /// Refuses brackets that do not pair, or are too deep.
  PythonCode(const shell::Sources::File& file, const shell::Sources& sources);

  /// The source with blanks for comments, docstrings and the line ends inside brackets, and with
  /// `_` for each letter of a string. So each line of it is one statement.
  [[nodiscard]] const std::string& outline() const { return outline_; }

  /// The last function at the top level with this name.
  [[nodiscard]] std::optional<Function> function(std::string_view name) const;

  /// Where the value that starts at `from` ends: at a comma, a closing bracket or a line end.
  [[nodiscard]] std::size_t end_of_value(std::size_t from) const;
  [[nodiscard]] std::size_t end_of_name(std::size_t from) const;  ///< Of a dotted one.
  [[nodiscard]] std::size_t after_blanks(std::size_t from) const;

  [[nodiscard]] std::string text(std::size_t begin, std::size_t end) const;
  [[nodiscard]] shell::Span span(std::size_t begin, std::size_t end) const;

 private:
  const shell::Text& letters_;
  std::string outline_;
};

}  // namespace stepsim::formats::jobs
