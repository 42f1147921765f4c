#pragma once

#include <string_view>

namespace stepsim::formats {

/// A file of data/ as it was when the program was built: "gpus.json", "constants/links.json".
[[nodiscard]] std::string_view embedded_file(std::string_view name);

}  // namespace stepsim::formats
