#include "formats/constants.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <stdexcept>

#include "core/error.hpp"
#include "formats/doubts.hpp"
#include "formats/field.hpp"
#include "formats/files.hpp"
#include "formats/json.hpp"

namespace stepsim::formats {
namespace {

Belief read_belief(const Node& row) {
  const auto text = [&](std::string_view name) {
    const Node* const found = row.find(name);
    return found && found->text() ? *found->text() : "";
  };
  return {.meaning = text("meaning"),
          .unit = text("unit"),
          .source = text("source"),
          .prior = member(row, "prior").number(),
          .prior_doubt = member(row, "prior_doubt").number(),
          .low = member(row, "low").number(),
          .high = member(row, "high").number()};
}

/// Appends the next `count` constants, which are all the rows of `file`.
void append(const Node& file, std::size_t count, Knowledge& knowledge) {
  std::vector<std::string_view> known;
  while (known.size() < count) {
    const std::size_t index = knowledge.beliefs.size();
    known.push_back(Parameters::name(index));
    const Node& row = member(file, known.back()).node;
    knowledge.parameters[index] = member(row, "value").number();
    knowledge.beliefs.push_back(read_belief(row));
  }
  for (const auto& [name, row] : *file.map()) {
    if (std::ranges::count(known, name) == 0) {
      Field{row, name}.refuse("is not a known constant", suggestion(name, known, "remove it"));
    }
  }
}

Knowledge knowledge_of(const Node& compute, const Node& links) {
  Knowledge knowledge{.doubts = built_in_doubts()};
  append(compute, compute_constants.size(), knowledge);
  append(links, link_constants.size(), knowledge);
  return knowledge;
}

}  // namespace

Knowledge built_in_knowledge() {
  try {
    return knowledge_of(read_embedded("constants/compute.json"),
                        read_embedded("constants/links.json"));
  } catch (const InputError& error) {
    throw std::logic_error(error.what());  // These files are ours, not the user's.
  }
}

Knowledge read_knowledge(const std::string& folder) {
  const Node compute = read_file(folder + "/compute.json");
  return knowledge_of(compute, read_file(folder + "/links.json"));
}

void write_constants(const std::string& folder, const Parameters& parameters) {
  std::map<std::string_view, double> values;
  for (std::size_t index = 0; index < Parameters::count; ++index) {
    values[Parameters::name(index)] = std::stod(fmt::format("{:.4g}", parameters[index]));
  }
  for (const char* const file : {"/compute.json", "/links.json"}) {
    Node::Map rows = *read_file(folder + file).map();
    for (auto& [name, row] : rows) {
      Node::Map members = *row.map();
      std::ranges::find(members, "value", &Node::Map::value_type::first)->second = values.at(name);
      row = std::move(members);
    }
    write_file(folder + file, json_text(std::move(rows)) + '\n');
  }
}

}  // namespace stepsim::formats
