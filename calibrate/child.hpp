#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "calibrate/descriptor.hpp"
#include "core/units.hpp"

namespace stepsim::calibrate {

/// Called several times a second during a wait, which it may end by throwing.
using Waiting = std::function<void()>;

/// A running program, in a process group of its own, which is killed with this object.
class Child {
 public:
  /// Starts `words` without a shell, with `variables` ("NAME=value") added to our environment. Null
  /// where there is no such program.
  [[nodiscard]] static std::unique_ptr<Child> start(const std::vector<std::string>& words,
                                                    const std::vector<std::string>& variables = {});
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  /// Writes to its standard input. A child that has ended misses it.
  void tell(const std::string& text);

  /// Its next line of output. Nothing where it has ended, or says none within `limit`.
  [[nodiscard]] std::optional<std::string> line(Seconds limit, const Waiting& waiting = {});

  /// Closes its input, and gives its exit status. Nothing after a signal or `limit`.
  std::optional<int> finish(Seconds limit, const Waiting& waiting = {});

  [[nodiscard]] bool ended() const { return !from_output_ && !from_errors_; }
  [[nodiscard]] const std::string& output() const { return output_; }
  [[nodiscard]] const std::string& errors() const { return errors_; }

 private:
  Child() = default;
  void read_briefly(Seconds limit);
  bool reaped(Seconds limit);

  pid_t process_ = 0;  ///< Zero once it is reaped.
  int status_ = 0;
  Descriptor to_input_;
  Descriptor from_output_;
  Descriptor from_errors_;
  std::string output_;
  std::string errors_;
};

}  // namespace stepsim::calibrate
