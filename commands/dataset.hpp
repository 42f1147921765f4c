#pragma once

#include "commands/request.hpp"
#include "formats/scenario_document.hpp"

namespace stepsim::commands {

/// States the lengths of the request's datasets in `document`, with a note. They beat a file's, and
/// `--set` beats them. The number of samples and `padding: longest` only fill what is not stated.
void apply_datasets(formats::ScenarioDocument& document, const Request& request);

}  // namespace stepsim::commands
