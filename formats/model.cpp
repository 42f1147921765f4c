#include "formats/model.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <type_traits>

#include "core/captured_model.hpp"
#include "core/error.hpp"
#include "core/words.hpp"
#include "formats/captured/reader.hpp"
#include "formats/catalog.hpp"
#include "formats/field.hpp"
#include "formats/files.hpp"
#include "formats/json.hpp"
#include "formats/model_caches.hpp"
#include "formats/paths.hpp"
#include "formats/tree_builder.hpp"

namespace stepsim::formats {
namespace {

namespace fs = std::filesystem;

class Flattener {
 public:
  explicit Flattener(ModelConfig& config) : values_(config.values) {}

  void add(const std::string& key, const Node& node) {
    // Each dotted key repeats its parents, so a small file can spell out a huge config.
    if ((bytes_ += key.size()) > largest_input) {
      throw InputError("model", "the config is over 64 MB with its keys written out",
                       "is this the right file?", node.place.text());
    }
    const std::string parent = key.substr(0, key.rfind('.') + 1);
    const std::string_view name = std::string_view(key).substr(parent.size());
    if (name == "label2id") return;
    if (name == "id2label") {
      if (node.map()) values_[parent + "num_labels"] = static_cast<double>(node.map()->size());
    } else if (node.map()) {
      values_.erase(key);
      for (const auto& [inner, value] : *node.map()) add(dotted(key, inner), value);
    } else {
      // A value replaces a whole object. '/' is the character after '.'.
      values_.erase(values_.lower_bound(key + '.'), values_.lower_bound(key + '/'));
      add_value(key, name == "architectures" && node.text() ? Node(Node::List{node}) : node);
    }
  }

 private:
  void add_value(const std::string& key, const Node& node) {
    if (node.is_null()) values_[key] = std::monostate{};
    if (node.boolean()) values_[key] = *node.boolean();
    if (node.number()) values_[key] = *node.number();
    if (node.text()) values_[key] = *node.text();
    if (!node.list()) return;

    std::vector<double> numbers;
    std::vector<std::string> texts;
    for (const Node& item : *node.list()) {
      if (item.number()) numbers.push_back(*item.number());
      if (item.text()) texts.push_back(*item.text());
    }
    if (numbers.size() == node.list()->size()) {
      values_[key] = std::move(numbers);
    } else if (texts.size() == node.list()->size()) {
      values_[key] = std::move(texts);
    }
  }

  decltype(ModelConfig::values)& values_;
  std::size_t bytes_ = 0;
};

ModelFile model_in(const Catalog::Row& row) { return {row.name, *row.value.find("config"), true}; }

ModelFile from_file(const Field& field, const std::string& path) {
  const Node config = read_file(path == "-" ? "./-" : path);
  if (!config.map()) {
    field.refuse(quote(path) + " is not a model's config",
                 "give the config.json that is beside the weights");
  }
  return {field.name(), config};
}

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

const Catalog::Row* row_of_this_name(const std::string& typed) {
  const Catalog::Row* const row = model_catalog().find(typed);
  const auto is_typed = [name = lower_case(typed)](const std::string& each) {
    return lower_case(each) == name;
  };
  return row && (is_typed(row->name) || std::ranges::any_of(row->aliases, is_typed)) ? row
                                                                                     : nullptr;
}

std::optional<ModelFile> published(const Field& field, const std::string& name) {
  if (const Catalog::Row* row = row_of_this_name(name)) return model_in(*row);
  if (const auto path = cached_config(name)) return from_file(field, *path);
  if (is_hub_name(name) && is_there(fetched_config(name)))
    return from_file(field, fetched_config(name));
  if (const Catalog::Row* row = model_catalog().find(name)) return model_in(*row);
  return std::nullopt;
}

/// The "owner/name" that a path ends in, also where it leads into a hub's cache.
std::string name_in_path(const std::string& path) {
  std::vector<std::string> parts = split(path, "/\\");
  parts.erase(std::ranges::find(parts, "snapshots"), parts.end());
  if (parts.empty()) return {};
  std::string name = parts.back();
  if (name.starts_with("models--")) name.erase(0, 8);
  if (const std::size_t dashes = name.find("--"); dashes != std::string::npos)
    return name.replace(dashes, 2, "/");
  const std::string owned = parts.size() > 1 ? parts[parts.size() - 2] + '/' + name : name;
  return is_hub_name(owned) ? owned : name;
}

/// Without the last words that mark a copy of the same shape, as in "-bnb-4bit".
std::optional<ModelFile> original_of(std::string name) {
  constexpr auto marks = spell("base", "unsloth", "bnb", "4bit", "8bit", "int4", "int8", "awq",
                               "gptq", "fp8", "fp16", "bf16");
  for (std::size_t last = name.find_last_of("-_");
       last != std::string::npos &&
       std::ranges::count(marks, lower_case(name.substr(last + 1))) > 0;
       last = name.find_last_of("-_")) {
    name.resize(last);
    if (const Catalog::Row* row = model_catalog().find(name)) return model_in(*row);
  }
  return std::nullopt;
}

}  // namespace

ModelFile find_model(const Node& model) {
  if (model.map()) return {"", model};
  const Field field{model, "model"};
  const std::string typed = field.name();

  std::error_code ignored;
  fs::path path = resolved_path(typed, model.place);
  const bool is_folder = fs::is_directory(path, ignored);
  if (is_folder) path = snapshot_config(path).value_or(path / "config.json");
  if (is_there(path)) return from_file(field, path);

  const bool is_file = lower_case(typed).ends_with(".json");
  const bool is_path = typed.find_first_of("./~") == 0 || typed.find('\\') != std::string::npos ||
                       std::ranges::count(typed, '/') > 1 || typed.ends_with('/');
  const std::string name = is_path ? name_in_path(typed) : typed;
  std::optional<ModelFile> found = is_file ? std::nullopt : published(field, name);
  if (found && !is_path) return *found;
  if (!found && !is_file) found = original_of(name);
  if (found) {
    found->note = fmt::format("{} {}, so it was taken to have the shape of {}.", quote(typed),
                              is_path ? "has no config.json here" : "is not in the catalog",
                              found->is_built_in ? found->name : "the downloaded " + name);
    return *found;
  }

  if (is_folder || is_file || is_path) {
    field.refuse(
        "there is no file " + quote(path.string()),
        "give a config.json or its folder; a path in a file starts from that file's folder");
  }
  model_catalog().refuse(field, is_hub_name(typed) && typed.find('/') != std::string::npos
                                    ? "; or add --fetch to download its config.json"
                                    : "; or give the path to its config.json");
}

bool needs_download(const Node& model) {
  if (!model.text()) return false;
  const std::string name = Field{model, "model"}.name();
  const bool has_owner = name.find('/') != std::string::npos;
  return is_hub_name(name) && !lower_case(name).ends_with(".json") &&
         !is_there(resolved_path(name, model.place)) && !cached_config(name) &&
         !(has_owner ? row_of_this_name(name) : model_catalog().find(name));
}

ModelConfig read_model(const ModelFile& file, const Node::Map& edits) {
  if (is_captured(file.config)) {
    if (edits.empty()) return read_captured(file.config);
    throw InputError("model." + edits.front().first, "a captured model cannot be edited",
                     "change the module, and capture it again");
  }
  ModelConfig config{.name =
                         edits.empty() || file.name.empty() ? file.name : file.name + " (edited)"};
  Flattener flattener(config);
  flattener.add("", file.config);
  for (const auto& [key, value] : edits) flattener.add(key, value);
  return config;
}

Node model_node(const ModelConfig& config) {
  if (config.captured) return parse_json(config.captured->json, {});
  const Catalog::Row* row = config.name.empty() ? nullptr : model_catalog().find(config.name);
  if (row && read_model(model_in(*row)).values == config.values) return row->name;

  const auto node_of = []<class T>(const T& value) -> Node {
    if constexpr (std::is_same_v<T, std::monostate>) {
      return {};
    } else if constexpr (std::is_constructible_v<Node, T>) {
      return value;
    } else {
      return Node::List(value.begin(), value.end());
    }
  };
  Node::Map members;
  for (const auto& [key, value] : config.values)
    members.emplace_back(key, std::visit(node_of, value));
  return nested(members);
}

}  // namespace stepsim::formats
