#include <malloc.h>

#include <exception>
#include <iostream>

#include "cli/commands.hpp"
#include "cli/scenarios.hpp"
#include "core/error.hpp"

int main(int count, char** arguments) {
  using stepsim::cli::Status;
  // A range simulates the job again and again: keep its memory, and save the page faults.
  constexpr int kept_bytes = 32 << 20;
  mallopt(M_MMAP_THRESHOLD, kept_bytes);
  mallopt(M_TRIM_THRESHOLD, kept_bytes);

  Status status = Status::our_fault;
  try {
    status = stepsim::cli::run(count, arguments);
  } catch (const stepsim::InputError& error) {
    std::cerr << stepsim::cli::error_text(error.what());
    status = Status::bad_input;
  } catch (const std::exception& error) {
    std::cerr << "stepsim failed, through no fault of the input: " << error.what() << '\n';
  }
  if (!std::cout.flush()) {
    std::cerr << "stepsim could not write its output\n";
    status = Status::our_fault;
  }
  return static_cast<int>(status);
}
