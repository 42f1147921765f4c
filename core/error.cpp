#include "core/error.hpp"

#include <utility>

namespace stepsim {
namespace {

std::string prefix(const std::string& text) { return text.empty() ? text : text + ": "; }

}  // namespace

InputError::InputError(std::string key, std::string problem, std::string fix,
                       const std::string& place)
    : std::runtime_error(prefix(place) + prefix(key) + problem + (fix.empty() ? "" : "\n  " + fix)),
      key_(std::move(key)),
      problem_(std::move(problem)),
      fix_(std::move(fix)),
      place_(place) {}

InputError InputError::at(const std::string& place) const { return {key_, problem_, fix_, place}; }

}  // namespace stepsim
