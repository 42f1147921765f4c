#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

// stepsim for C++ programs: the one header that is installed, and that later releases keep.
//
// A scenario is the text of a YAML or JSON file (docs/scenario.md). Bad input throws
// std::invalid_argument, whose message gives the line, the key and the fix. All functions may be
// called from several threads at once.
#pragma GCC visibility push(default)
namespace stepsim {

/// What a command found. Copies are cheap.
class Answer {
 public:
  struct Contents;
  explicit Answer(std::shared_ptr<const Contents> contents);

  /// What the command line prints, with and without `--json`.
  [[nodiscard]] std::string json() const;
  [[nodiscard]] std::string text() const;

  /// One value of the JSON, by a path such as "memory.device_bytes" or "options.0.verdict".
  /// Throws std::out_of_range if no value of that type is there.
  [[nodiscard]] double number(std::string_view path) const;
  [[nodiscard]] bool boolean(std::string_view path) const;
  [[nodiscard]] std::string string(std::string_view path) const;

  /// The length of the list at `path`.
  [[nodiscard]] std::size_t size(std::string_view path) const;

 private:
  std::shared_ptr<const Contents> contents_;
};

[[nodiscard]] Answer simulate(const std::string& scenario);

/// Each alternative is written as for `--with`: "cluster.nvlink=pairs".
[[nodiscard]] Answer compare(const std::string& scenario,
                             const std::vector<std::string>& alternatives);

[[nodiscard]] Answer plan(const std::string& scenario);

[[nodiscard]] Answer explain(const std::string& scenario);

}  // namespace stepsim
#pragma GCC visibility pop
