#pragma once

#include <exception>
#include <functional>
#include <string_view>

namespace stepsim {

/// The user asked to stop.
struct Interrupted : std::exception {};

/// Long work calls this often, from any thread, with what it is doing and the share that is done.
/// It throws Interrupted to stop the work.
using Progress = std::function<void(std::string_view stage, double done)>;

inline void no_progress(std::string_view, double) {}

}  // namespace stepsim
