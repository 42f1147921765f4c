#pragma once

#include <stdexcept>
#include <string>

namespace stepsim {

/// The user's input is at fault. Anything else that is thrown is our own bug.
///
///     job.yaml:6: cluster.network.speed: "100MB" is a size, not a rate
///       did you mean "100MB/s" or "100Mbit/s"?
class InputError : public std::runtime_error {
 public:
  /// `key` is dotted and may be empty. `place` is "file:line" or a flag.
  InputError(std::string key, std::string problem, std::string fix, const std::string& place = {});

  [[nodiscard]] const std::string& key() const { return key_; }
  [[nodiscard]] const std::string& problem() const { return problem_; }
  [[nodiscard]] const std::string& fix() const { return fix_; }
  [[nodiscard]] const std::string& place() const { return place_; }

  /// The same error at `place`: only the reader knows where a key was written.
  [[nodiscard]] InputError at(const std::string& place) const;

 private:
  std::string key_;
  std::string problem_;
  std::string fix_;
  std::string place_;
};

}  // namespace stepsim
