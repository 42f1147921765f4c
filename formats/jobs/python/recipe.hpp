#pragma once

#include <string_view>

#include "formats/jobs/job.hpp"

namespace stepsim::formats::jobs {

/// Whether Python source is a recipe of torchtitan's.
[[nodiscard]] bool is_recipe(std::string_view text);

/// Reads a recipe's function, or the file's last one, without running it. Its keywords and
/// assignments become settings, such as "parallelism.tensor_parallel_degree".
///
/// A value is known if it is a constant, a product, or a variable that holds one, and if no
/// condition or loop decides whether it is set. The recipes that it calls are followed. Three kinds
/// of entry stand for places: a section for the start of its call, "return" for the statement, and
/// "uses.NAME" for each of torchtitan's names.
void read_recipe(Job& job, const shell::Sources::File& file, const Entry* function);

/// Gives the job the settings of a config that comes with torchtitan, as defaults. `module` tells
/// those of 0.3 from those of 0.4. False if we know none of that name.
bool add_built_in_recipe(Job& job, std::string_view module, std::string_view name);

}  // namespace stepsim::formats::jobs
