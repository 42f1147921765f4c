#pragma once

#include <string>
#include <vector>

#include "formats/jobs/front_end.hpp"

namespace stepsim::formats::jobs {

/// New text for some bytes of a job's files. Its line ends are "\n", whatever the file's are.
struct Splice {
  shell::Span span;
  std::string text;
};

/// Where a value that came through a shell variable is changed.
enum class Site { assignment, use };

/// The smallest edit that gives a setting its value. Its span is nowhere if there is none.
[[nodiscard]] Splice splice_for(const Job& job, const Put& put, Site site);

/// The same within a YAML or JSON config, for a dotted path that may not be there yet.
[[nodiscard]] Splice config_splice(const Sheet& sheet, const std::string& path,
                                   const std::string& value);

[[nodiscard]] Splice toml_splice(const Sheet& sheet, const std::string& path,
                                 const std::string& value);

/// In a recipe of torchtitan's. The setting "import" is a line of imports.
[[nodiscard]] Splice recipe_splice(const Job& job, const Put& put);

/// The lines that differ between two texts of a file.
[[nodiscard]] std::vector<LineEdit> line_edits(const JobFile& before, const std::string& after);

/// "true" as "True", where that is how `example` is written.
[[nodiscard]] std::string in_case_of(std::string_view example, std::string value);

}  // namespace stepsim::formats::jobs
