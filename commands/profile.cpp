#include "commands/profile.hpp"

#include <filesystem>
#include <utility>

#include "calibrate/fit/fit.hpp"
#include "commands/request.hpp"
#include "formats/field.hpp"
#include "formats/files.hpp"
#include "formats/json.hpp"
#include "formats/logs/logs.hpp"
#include "formats/measured_rates.hpp"
#include "formats/profile.hpp"
#include "report/profile.hpp"

namespace stepsim::commands {
namespace {

Cluster corrected(Cluster cluster, const std::vector<formats::Change>& changes) {
  for (const auto& [key, value] : changes) {
    if (!formats::plain_key(key).starts_with("cluster.")) {
      formats::Field{value, key}.refuse("is no part of a machine",
                                        "a profile takes only keys under cluster");
    }
    // It is the same machine, so its links stay.
    if (formats::plain_key(key) == "cluster.gpu") cluster.gpu = decltype(cluster.gpu){};
  }
  formats::ScenarioDocument document(
      formats::Node::Map{{"cluster", formats::cluster_node(std::move(cluster))}});
  document.apply(changes);
  return document.stated_cluster();
}

bool holds_anything(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) &&
         !std::filesystem::is_empty(path, ignored);
}

Profile earlier_profile(const std::string& path) {
  try {
    return formats::read_profile(formats::read_file(path));
  } catch (const InputError& error) {
    throw InputError("", path + " is there already, and cannot be extended: " + error.what(),
                     "name another file, or remove this one", "--output");
  }
}

}  // namespace

Answer finish_profile(Profile profile, const ProfileOptions& options, const Context& context) {
  if (!options.logs.empty() && options.output && holds_anything(*options.output)) {
    Profile earlier = earlier_profile(*options.output);
    formats::extend(earlier, std::move(profile), "this run");
    profile = std::move(earlier);
  }
  for (const std::string& log : options.logs) formats::read_log(log, profile);
  profile.cluster = corrected(std::move(profile.cluster), options.changes);

  FittedProfile fitted = calibrate::fit_profile(std::move(profile), knowledge(context).parameters);
  if (options.output)
    formats::write_file(*options.output, formats::json_text(formats::profile_node(fitted)) + '\n');
  return answer_with(std::move(fitted), formats::profile_node,
                     [path = options.output](const FittedProfile& kept, report::Colour colour) {
                       return report::profile_text(kept, path, colour);
                     });
}

}  // namespace stepsim::commands
