#include "report/error.hpp"

#include <algorithm>

#include "core/words.hpp"
#include "report/page.hpp"

namespace stepsim::report {

std::string error_text(std::string_view message) {
  Page page(Colour::off);
  for (const std::string& line : split(message, "\n")) {
    // A line that only its file's path makes long stays whole.
    if (line.size() - std::min(line.find(' '), line.size()) <= Page::width) {
      page.verbatim(line + '\n');
    } else {
      page.paragraph(line, line.starts_with(' ') ? 2 : 0);
    }
  }
  return page.text();
}

std::string failure_text(const std::exception& error) {
  return std::string("stepsim failed, through no fault of the input: ") + error.what();
}

}  // namespace stepsim::report
