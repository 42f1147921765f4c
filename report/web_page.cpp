#include "report/web_page.hpp"

#include <fmt/format.h>

#include "core/error.hpp"

namespace stepsim::report {
namespace {

/// JSON has `<` only in strings. Without it, no name can end the element that holds the data.
std::string without_tags(std::string_view json) {
  std::string text;
  for (const char each : json) {
    if (each == '<') {
      text += "\\u003c";
    } else {
      text += each;
    }
  }
  return text;
}

}  // namespace

void require_charts() {
  if (!web_part("charts").empty()) return;
  throw InputError("", "this stepsim was built without plotly.js, which draws the page",
                   "install python3-plotly (apt) or plotly (pip, conda), and build again",
                   "--html");
}

std::string web_page(std::string_view command, std::string_view answer, std::string_view data) {
  require_charts();
  return fmt::format(fmt::runtime(web_part("page.html")), fmt::arg("command", command),
                     fmt::arg("version", STEPSIM_VERSION), fmt::arg("answer", answer),
                     fmt::arg("data", without_tags(data)), fmt::arg("style", web_part("page.css")),
                     fmt::arg("charts", web_part("charts")),
                     fmt::arg("scripts", web_part("scripts")));
}

}  // namespace stepsim::report
