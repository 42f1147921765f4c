#pragma once

#include <string>
#include <vector>

#include "core/profile.hpp"

namespace stepsim::calibrate {

/// "copies between GPUs"
[[nodiscard]] std::string topic_of(Probe probe);

/// "all_reduce on GPUs 0, 1", without its size.
[[nodiscard]] std::string work_text(const Reading& work);

/// "node 2 (gpu-c)"
[[nodiscard]] std::string node_text(const Profile& profile, int node);

/// `sentence`, after the node's name if there are several.
[[nodiscard]] std::string said_of(const Profile& profile, int node, const std::string& sentence);

}  // namespace stepsim::calibrate
