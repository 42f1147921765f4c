#include <exception>
#include <iostream>

#include "cli/commands.hpp"
#include "core/error.hpp"

int main(int count, char** arguments) {
  using stepsim::cli::Status;
  Status status = Status::our_fault;
  try {
    status = stepsim::cli::run(count, arguments);
  } catch (const stepsim::InputError& error) {
    std::cerr << error.what() << '\n';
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
