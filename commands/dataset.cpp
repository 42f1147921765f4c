#include "commands/dataset.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/quantity_text.hpp"
#include "core/words.hpp"
#include "formats/datasets/dataset.hpp"
#include "formats/field.hpp"
#include "formats/model.hpp"
#include "formats/settings.hpp"
#include "report/phrases.hpp"
#include "workload/model.hpp"

namespace stepsim::commands {
namespace {

using formats::DatasetLengths;

/// A token for each patch, or for each square of patches that Qwen's tower merges.
double tokens_an_image(const ModelConfig& model, double pixels) {
  const auto size = [&](const char* key, double otherwise) {
    const auto found = model.values.find(key);
    const double* value =
        found == model.values.end() ? nullptr : std::get_if<double>(&found->second);
    return value && *value >= 1 ? *value : otherwise;
  };
  const bool merges = std::get<std::string>(model.values.at("model_type")).starts_with("qwen");
  const double side = size("vision_config.patch_size", 14) *
                      size("vision_config.spatial_merge_size", merges ? 2 : 1);
  return pixels / (side * side);
}

/// The keys that bear on lengths, without the cluster, which `plan` may leave open.
Scenario stated_part(const formats::ScenarioDocument& document) {
  Scenario scenario;
  for (const Key& key : keys_of(scenario)) {
    const formats::Node* const value = document.find(key.name);
    if (value && !key.name.starts_with("cluster.")) formats::read_setting(key, *value);
  }
  return scenario;
}

std::string note_on(const DatasetLengths& dataset, const Request& request,
                    const formats::TokenRule& rule, double cut_off) {
  const bool is_whole = dataset.read == dataset.samples;
  std::string note = fmt::format(
      "{}: {}{} ({} format) of {} tokens on average, and {} {}.", joined(request.datasets, ", "),
      is_whole ? "" : "about ", report::counted(dataset.samples, "sample"), dataset.formats,
      count_text(std::round(dataset.mean)), is_whole ? "at most" : "likely at most",
      count_text(std::ceil(dataset.max)));
  if (dataset.share_cut_off > 0) {
    note += fmt::format(" That is with {} of them cut off at {}.",
                        report::percent_text(dataset.share_cut_off), count_text(cut_off));
  }
  if (!is_whole) note += fmt::format(" {} were read, from all over.", count_text(dataset.read));
  if (dataset.unreadable > 0)
    note += fmt::format(" Left out as invalid JSON: {}.",
                        report::counted(dataset.unreadable, "sample"));
  if (!dataset.is_counted) {
    note += fmt::format(
        " Tokens are an estimate from the characters, as {}'s tokenizer would count them.",
        rule.tokenizer());
  }
  return note;
}

}  // namespace

void apply_datasets(formats::ScenarioDocument& document, const Request& request) {
  const formats::Node* const name = document.find("model");
  if (request.datasets.empty() || !name) return;
  const ModelConfig model =
      formats::read_model(formats::find_model(*name), document.under("model"));
  const workload::ModelInputs inputs =
      locating_errors(document, [&] { return workload::inputs_of(model); });
  if (inputs.modality == workload::Modality::image) {
    throw InputError("", "a dataset gives the lengths of texts, and this model takes images",
                     "give the number of images with --samples", "--dataset");
  }

  const Scenario stated = stated_part(document);
  formats::TextShape shape{.cut_off = static_cast<double>(stated.training.seq_len.value_or(0))};
  const bool has_images = inputs.modality == workload::Modality::text_and_image;
  if (has_images) {
    shape.tokens_an_image =
        tokens_an_image(model, stated.training.image_pixels.value_or(inputs.image_pixels));
  }
  const formats::TokenRule rule(model);
  const DatasetLengths dataset = formats::read_dataset(request.datasets, rule, shape);
  document.add_note(note_on(dataset, request, rule, shape.cut_off));

  std::vector<formats::Change> changes;
  const auto state = [&](const char* key, const formats::Node& value) {
    changes.push_back({key, value.at(formats::Place::named("--dataset"))});
  };
  state("data.lengths.mean", std::round(dataset.mean));
  state("data.lengths.deviation", std::round(dataset.deviation));
  state("data.lengths.max", std::ceil(dataset.max));
  if (!stated.data.samples.stated()) state("data.samples", dataset.samples);
  if (!stated.data.padding.stated() && stated.data.packing != true)
    state("data.padding", "longest");
  if (has_images && !stated.training.images_per_sample.stated())
    state("training.images_per_sample", std::ceil(dataset.images - 0.1));
  for (const formats::Change& change : request.changes) {
    if (formats::plain_key(change.key).starts_with("data.lengths")) changes.push_back(change);
  }
  document.apply(changes);
}

}  // namespace stepsim::commands
