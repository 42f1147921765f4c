#pragma once

#include <span>

#include "formats/scenario_document.hpp"

namespace stepsim::formats {

/// For a document that was read from a job's own files, once the flags are in it. Reads the files
/// again for its GPU count, on which a strategy or a batch size may depend, and lets their
/// environment hide links. What the flags supply is no longer missing.
void follow_flags(ScenarioDocument& document);

/// The same, with the files' notes. Throws where they set a key to something that only a run
/// would tell, since a default must not pass for it.
void settle_job(ScenarioDocument& document);

/// The same after `changes` to a settled document, as far as those call for it.
void settle_job(ScenarioDocument& document, std::span<const Change> changes);

}  // namespace stepsim::formats
