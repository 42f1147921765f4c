#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/key_changes.hpp"
#include "core/names.hpp"

namespace stepsim {

/// `shown` follows from the inputs. `suspected` is a guess, until its check has been run.
enum class Certainty { shown, suspected };
template <>
inline constexpr auto names<Certainty> = spell("shown", "suspected");

/// A `fault` is something that is wrong. `advice` is a gain to be had where nothing is.
enum class FindingKind { fault, advice };
template <>
inline constexpr auto names<FindingKind> = spell("fault", "advice");

/// A second way to mend the same thing.
struct OtherFix {
  std::string fix;
  std::vector<KeyChange> changes;
  double speedup = 1;
};

/// "1.25x", "12.3x", "70x".
[[nodiscard]] std::string times_text(double factor);

/// Something wrong with a job or a machine, and what to do about it.
struct Finding {
  std::string cause;  ///< A slug: "slow-network".
  std::string evidence;
  std::string fix;
  std::vector<KeyChange> changes;  ///< Where the fix can be simulated.
  std::optional<double> speedup;
  Certainty certainty = Certainty::shown;
  std::string check;  ///< The one command that settles a suspicion.
  FindingKind kind = FindingKind::fault;
  std::optional<Range<double>> speedup_range;
  std::vector<std::string> lines;     ///< The fix in the user's own files, with their places.
  std::vector<KeyChange> would_need;  ///< Of a suspect input: the value that accounts for the run.
  std::vector<OtherFix> other_fixes;
  /// What the fix changes that is no scenario key: "environment.NAME", "settings.name".
  std::vector<KeyChange> file_changes;
};

}  // namespace stepsim
