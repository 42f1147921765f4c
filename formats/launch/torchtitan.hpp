#pragma once

#include <string>

#include "core/plan.hpp"
#include "formats/layouts/flavors.hpp"
#include "formats/layouts/layout.hpp"

namespace stepsim::formats {

/// A plan, and torchtitan's model for it.
struct TitanJob {
  const Result& result;
  JobLayout layout;
  Flavor flavor;

  [[nodiscard]] std::string assets() const { return "./assets/hf/" + std::string(flavor.assets); }
};

/// The function of the recipe.
inline constexpr const char* recipe_function = "planned";

[[nodiscard]] std::string torchtitan_recipe(const TitanJob& job);  // torchtitan_recipe.cpp
[[nodiscard]] std::string torchtitan_toml(const TitanJob& job);    // torchtitan_toml.cpp

}  // namespace stepsim::formats
