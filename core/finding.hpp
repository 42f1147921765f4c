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

/// Something wrong with a job or a machine, and what to do about it.
struct Finding {
  std::string cause;  ///< A slug: "slow-network".
  std::string evidence;
  std::string fix;
  std::vector<KeyChange> changes;  ///< Where the fix can be simulated.
  std::optional<double> speedup;
  Certainty certainty = Certainty::shown;
  std::string check;  ///< The one command that settles a suspicion.
};

}  // namespace stepsim
