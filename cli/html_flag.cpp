#include "cli/html_flag.hpp"

#include <filesystem>
#include <fstream>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "core/error.hpp"
#include "core/words.hpp"
#include "formats/files.hpp"
#include "report/web_page.hpp"

namespace stepsim::cli {
namespace {

/// In `explain --html train.sh train.log`, the page's own name was forgotten.
void refuse_to_replace_other_file(const std::string& path) {
  std::error_code failure;
  const std::string extension = lower_case(std::filesystem::path(path).extension().string());
  if (extension.starts_with(".htm") || !std::filesystem::is_regular_file(path, failure)) return;
  std::string first_word;
  std::ifstream(path) >> first_word;
  if (first_word.empty() || first_word == "<!doctype") return;
  throw InputError("", formats::quote(path) + " exists and is no web page, so it is not replaced",
                   "name the page to write, as in --html page.html", "--html");
}

}  // namespace

Command with_html(Command command) {
  const auto path = std::make_shared<std::optional<std::string>>();
  const auto take = [path](const std::string& value) {
    report::require_charts();
    refuse_to_replace_other_file(value);
    *path = value;
  };
  command.flags.insert(
      command.flags.begin(),
      {"--html", "FILE", "Also write the answer as one page with pictures, which works offline",
       take});
  command.run = [path, run = std::move(command.run)](const commands::Context& context) {
    commands::Answer answer = run(context);
    if (!*path) return answer;
    if (!answer.html) {
      throw InputError("", "a page is of one scenario, and the file holds a list",
                       "put that scenario in a file of its own", "--html");
    }
    formats::write_file(**path, answer.html());
    return answer;
  };
  return command;
}

}  // namespace stepsim::cli
