#include "formats/model_caches.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <vector>

#include "core/words.hpp"
#include "formats/paths.hpp"

namespace stepsim::formats {
namespace {

namespace fs = std::filesystem;

fs::path cache_home() { return resolved_path(variable_or("XDG_CACHE_HOME", "~/.cache")); }

/// As in huggingface_hub/constants.py. Transformers up to 4 has a variable of its own.
std::vector<fs::path> hugging_face_caches() {
  const fs::path home = variable_or("HF_HOME", cache_home() / "huggingface");
  const std::string hub =
      variable_or("HF_HUB_CACHE", variable_or("HUGGINGFACE_HUB_CACHE", home / "hub"));
  return {resolved_path(variable_or("TRANSFORMERS_CACHE", hub)), resolved_path(hub)};
}

/// ModelScope's releases have put their models in each of these.
std::vector<fs::path> modelscope_caches() {
  const fs::path root = resolved_path(
      variable_or("MODELSCOPE_CACHE", variable_or("MS_CACHE_HOME", "~/.cache/modelscope")));
  return {root / "models", root / "hub/models", root / "hub", root};
}

std::vector<fs::path> children(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code failure;
  for (fs::directory_iterator next(folder, failure), end; next != end; next.increment(failure))
    paths.push_back(next->path());
  std::ranges::sort(paths);
  return paths;
}

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

/// ModelScope writes "Qwen2.5" as "Qwen2___5".
std::string plain_name(std::string_view name) {
  std::string plain = lower_case(name);
  for (std::size_t at = plain.find("___"); at != std::string::npos; at = plain.find("___", at))
    plain.replace(at, 3, ".");
  return plain;
}

std::vector<fs::path> children_named(const fs::path& folder, const std::string& name) {
  std::vector<fs::path> paths = children(folder);
  std::erase_if(paths, [wanted = plain_name(name)](const fs::path& path) {
    return plain_name(path.filename().string()) != wanted;
  });
  return paths;
}

std::string with_dashes(const std::string& name) { return joined(split(name, "/"), "--"); }

}  // namespace

bool is_hub_name(const std::string& name) {
  const std::vector<std::string> parts = split(name, "/");
  const auto is_allowed = [](const std::string& part) {
    return part.size() <= 96 && part.front() != '.' && part.front() != '-' &&
           lower_case(part).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-") ==
               std::string::npos;
  };
  return !parts.empty() && parts.size() <= 2 && joined(parts, "/") == name &&
         std::ranges::all_of(parts, is_allowed);
}

std::optional<std::string> snapshot_config(const std::string& folder) {
  const fs::path snapshots = fs::path(folder) / "snapshots";
  std::string main =
      "master";  // ModelScope's; Hugging Face keeps its main branch's commit in a file.
  std::ifstream(fs::path(folder) / "refs/main") >> main;
  std::vector<fs::path> revisions = children(snapshots);
  revisions.insert(revisions.begin(), snapshots / main);
  for (const fs::path& revision : revisions) {
    if (is_file(revision / "config.json")) return revision / "config.json";
  }
  return std::nullopt;
}

std::optional<std::string> cached_config(const std::string& name) {
  if (!is_hub_name(name)) return std::nullopt;
  std::vector<fs::path> folders;
  const auto add = [&](const fs::path& parent, const std::string& child) {
    const std::vector<fs::path> found = children_named(parent, child);
    folders.insert(folders.end(), found.begin(), found.end());
  };
  for (const fs::path& cache : hugging_face_caches()) add(cache, "models--" + with_dashes(name));
  if (const std::size_t slash = name.find('/'); slash != std::string::npos) {
    for (const fs::path& cache : modelscope_caches()) {
      add(cache, with_dashes(name));
      for (const fs::path& owner : children_named(cache, name.substr(0, slash)))
        add(owner, name.substr(slash + 1));
    }
  }
  for (const fs::path& folder : folders) {
    if (is_file(folder / "config.json")) return folder / "config.json";
    if (std::optional<std::string> config = snapshot_config(folder)) return config;
  }
  return std::nullopt;
}

std::string fetched_config(const std::string& name) {
  return cache_home() / "stepsim/models" / (lower_case(with_dashes(name)) + ".json");
}

}  // namespace stepsim::formats
