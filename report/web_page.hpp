#pragma once

#include <string>
#include <string_view>

namespace stepsim::report {

/// Throws InputError, saying what to install, if the program was built without its chart library.
void require_charts();

/// The files of report/html/ and the chart library as one page. `answer` is a report in
/// Colour::html, and `data` the JSON that the scripts draw.
[[nodiscard]] std::string web_page(std::string_view command, std::string_view answer,
                                   std::string_view data);

/// page.html, page.css, "scripts" or "charts", as built in by cmake/Charts.cmake. The last is empty
/// where the library was not found.
[[nodiscard]] std::string_view web_part(std::string_view name);

}  // namespace stepsim::report
