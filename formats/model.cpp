#include "formats/model.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <type_traits>

#include "core/error.hpp"
#include "core/words.hpp"
#include "formats/catalog.hpp"
#include "formats/field.hpp"
#include "formats/files.hpp"
#include "formats/tree_builder.hpp"

namespace stepsim::formats {
namespace {

namespace fs = std::filesystem;

fs::path resolved(const std::string& typed, const Place& place) {
  const char* const home = std::getenv("HOME");
  if (home && typed.starts_with("~/")) return fs::path(home) / typed.substr(2);
  return fs::path(place.source ? place.source->folder : "") / typed;
}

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

ModelFile from_row(const Catalog::Row& row) { return {row.name, *row.value.find("config"), true}; }

}  // namespace

ModelFile find_model(const Node& model) {
  if (model.map()) return {"", model};
  const Field field{model, "model"};
  const std::string typed = field.name();

  std::error_code ignored;
  fs::path path = resolved(typed, model.place);
  const bool is_folder = fs::is_directory(path, ignored);
  if (is_folder) path /= "config.json";
  if (fs::exists(path, ignored)) {
    const Node config = read_file(path == "-" ? "./-" : path.string());
    if (!config.map()) {
      field.refuse(quote(path.string()) + " is not a model's config",
                   "give the config.json that is beside the weights");
    }
    return {typed, config};
  }

  if (const Catalog::Row* row = model_catalog().find(typed)) return from_row(*row);
  if (is_folder || lower_case(typed).ends_with(".json") || typed.find_first_of("./~") == 0 ||
      std::ranges::count(typed, '/') > 1) {
    field.refuse(
        "there is no file " + quote(path.string()),
        "give a config.json or its folder; a path in a file starts from that file's folder");
  }
  model_catalog().refuse(field, "; or give the path to its config.json");
}

ModelConfig read_model(const ModelFile& file, const Node::Map& edits) {
  ModelConfig config{.name =
                         edits.empty() || file.name.empty() ? file.name : file.name + " (edited)"};
  Flattener flattener(config);
  flattener.add("", file.config);
  for (const auto& [key, value] : edits) flattener.add(key, value);
  return config;
}

Node model_node(const ModelConfig& config) {
  const Catalog::Row* row = config.name.empty() ? nullptr : model_catalog().find(config.name);
  if (row && read_model(from_row(*row)).values == config.values) return row->name;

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
