#pragma once

#include <string>
#include <vector>

#include "core/profile.hpp"

namespace stepsim::calibrate {

/// A sentence for each GPU or node that is slower than the others at the same work, and for
/// readings that are not to be trusted. GPUs of one kind differ by 5%, so slow is 10% at compute,
/// and 30% at all else. With two nodes there is one link, and nothing to hold it against.
[[nodiscard]] std::vector<std::string> outliers(const Profile& profile);

}  // namespace stepsim::calibrate
