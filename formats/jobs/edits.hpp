#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/job_files.hpp"

namespace stepsim::formats {

/// Makes `changes` in the job's own files, in its front end's words, and touches nothing else.
/// Each is checked by reading the edited files again; one that does not read back is `unwritten`.
/// A key that starts with "environment." sets that variable, or with "null" unsets it.
/// The command starts the files in `folder`, where they are to be written to one.
[[nodiscard]] JobEdits edit_job(const JobFiles& job, std::span<const KeyChange> changes,
                                const std::string& folder = {});

/// The keys that a search may choose, and that this kind of job has no way to change.
[[nodiscard]] std::vector<std::string> fixed_keys(const JobFiles& job);

/// The edits in a sentence: "train.sh:12: change `--bf16 False` to `--bf16 True`; ...".
/// Empty where there are none.
[[nodiscard]] std::string text_of(const JobEdits& edits);

}  // namespace stepsim::formats
