#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace stepsim::report {

/// `html` gives the same text as elements of a web page, with all that was added escaped.
enum class Colour { off, on, html };

/// Text for a terminal, within 100 columns.
class Page {
 public:
  using Row = std::vector<std::string>;
  static constexpr std::size_t width = 100;

  explicit Page(Colour colour) : colour_(colour) {}

  /// The sentence that answers the question: bold, and red if it is bad news.
  void answer(std::string_view sentence, bool bad_news = false);
  void heading(std::string_view title);
  void paragraph(std::string_view text, std::size_t indent = 0);
  void bullets(const std::vector<std::string>& sentences);

  /// Aligned columns, of which the last wraps, or moves below the row if a word of it is too long.
  void table(const std::vector<Row>& rows);
  void verbatim(std::string_view lines);
  void gap() { text_ += '\n'; }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  /// Continues `line` with `text`, and indents further lines to where it began.
  void wrap(std::string line, std::string_view text, std::string_view style = {});

  Colour colour_;
  std::string text_;
};

}  // namespace stepsim::report
