#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

namespace stepsim {

/// A Hugging Face config.json. Nested objects have dotted keys ("vision_config.depth"), and
/// `id2label` becomes `num_labels`. A null is kept, since it may differ from the default.
struct ModelConfig {
  using Value = std::variant<std::monostate, bool, double, std::string, std::vector<double>,
                             std::vector<std::string>>;

  std::string name;  ///< The catalog name or the path; empty for an inline config.
  std::map<std::string, Value, std::less<>> values;
};

}  // namespace stepsim
