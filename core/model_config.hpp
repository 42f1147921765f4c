#pragma once

#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

namespace stepsim {

struct CapturedModel;

/// A Hugging Face config.json. Nested objects have dotted keys ("vision_config.depth"), and
/// `id2label` becomes `num_labels`. A null is kept, since it may differ from the default.
struct ModelConfig {
  using Value = std::variant<std::monostate, bool, double, std::string, std::vector<double>,
                             std::vector<std::string>>;

  std::string name;  ///< The catalog name or the path; empty for an inline config.
  std::map<std::string, Value, std::less<>> values;
  std::shared_ptr<const CapturedModel> captured;  ///< A recorded nn.Module, in place of a config.
};

}  // namespace stepsim
