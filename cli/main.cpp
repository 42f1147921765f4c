#include <malloc.h>
#include <tbb/parallel_for.h>
#include <unistd.h>

#include <cstdlib>
#include <exception>
#include <functional>
#include <iostream>

#include "cli/command_line.hpp"
#include "cli/commands.hpp"
#include "cli/html_flag.hpp"
#include "cli/progress_bar.hpp"
#include "core/error.hpp"
#include "core/words.hpp"
#include "formats/json.hpp"
#include "report/error.hpp"

namespace stepsim::cli {
namespace {

using commands::Status;

/// A list has an item a line.
std::string printed_list(std::size_t count, const std::function<formats::Node(std::size_t)>& item) {
  std::vector<std::string> lines(count);
  tbb::parallel_for(std::size_t{0}, lines.size(), [&](std::size_t index) {
    lines[index] = '\n' + json_text(item(index), formats::Layout::one_line);
  });
  return '[' + joined(lines, ",") + "\n]\n";
}

std::string printed_json(const commands::Answer& answer) {
  if (const auto& items = answer.items)
    return printed_list(items->size(), [&](std::size_t index) { return (*items)[index].json(); });
  const formats::Node json = answer.json();
  if (json.is_null()) return {};  // A rank of `calibrate` that only served rank 0.
  const formats::Node::List* const items = json.list();
  if (!items) return json_text(json) + '\n';
  return printed_list(items->size(), [&](std::size_t index) { return (*items)[index]; });
}

report::Colour colour() {
  const char* const no_colour = std::getenv("NO_COLOR");
  const bool wanted = isatty(STDOUT_FILENO) && !(no_colour && *no_colour);
  return wanted ? report::Colour::on : report::Colour::off;
}

commands::Answer answer_of(const Command& command, commands::Context context) {
  ProgressBar bar;
  context.progress = std::ref(bar);
  return command.run(context);
}

Status run(int count, const char* const* arguments) {
  const std::vector<Command> all{
      with_html(simulate()),
      with_html(compare()),
      with_html(plan()),
      with_html(explain()),
      import_job(),
      calibrate(),
      doctor(),
      collective(),
      topology(),
      list(),
  };
  const Call call = parse(all, count, arguments);
  if (!call.command) return call.status;
  const commands::Answer answer = answer_of(*call.command, call.context);
  std::cout << (call.json ? printed_json(answer) : answer.text(colour()));
  return answer.status;
}

}  // namespace
}  // namespace stepsim::cli

int main(int count, char** arguments) {
  using stepsim::commands::Status;
  // A range simulates the job again and again: keep its memory, and save the page faults.
  constexpr int kept_bytes = 32 << 20;
  mallopt(M_MMAP_THRESHOLD, kept_bytes);
  mallopt(M_TRIM_THRESHOLD, kept_bytes);

  Status status = Status::our_fault;
  try {
    status = stepsim::cli::run(count, arguments);
  } catch (const stepsim::InputError& error) {
    std::cerr << stepsim::report::error_text(error.what());
    status = Status::bad_input;
  } catch (const stepsim::Interrupted&) {
    std::cerr << "stepsim: stopped\n";
    status = Status::interrupted;
  } catch (const std::exception& error) {
    std::cerr << stepsim::report::failure_text(error) << '\n';
  }
  if (!std::cout.flush()) {
    std::cerr << "stepsim could not write its output\n";
    status = Status::our_fault;
  }
  return static_cast<int>(status);
}
