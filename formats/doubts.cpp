#include "formats/doubts.hpp"

#include <stdexcept>

#include "core/parameters.hpp"
#include "formats/field.hpp"
#include "formats/files.hpp"
#include "formats/key_names.hpp"

namespace stepsim::formats {
namespace {

[[noreturn]] void fail(const std::string& problem) {
  throw std::logic_error("data/doubts.json: " + problem);
}

Range<double> pair_of(const Field& field, double scale) {
  if (field.items().size() != 2) fail(quote(field.key) + " holds two numbers");
  return {scale * field.with(field.items()[0]).number(),
          scale * field.with(field.items()[1]).number()};
}

Lever read_lever(const std::string& name, const Node& exponent) {
  Lever lever{.name = name, .exponent = Field{exponent, name, {-10, 10}}.number()};
  for (std::size_t index = 0; index < Parameters::count; ++index) {
    if (Parameters::name(index) == name) lever.constant = index;
  }
  if (!lever.constant && !is_key(name)) fail(quote(name) + " is neither a constant nor a key");
  return lever;
}

UncertainInput read_input(const std::string& name, const Node& row, double width) {
  UncertainInput input{.doubt = {name, member(row, "measure").name()},
                       .scope = member(row, "scope").choice<Scope>(),
                       .spread = pair_of(member(row, "spread"), width),
                       .bounds = pair_of(member(row, "bounds"), 1)};
  if (row.find("owner")) input.owner = member(row, "owner").choice<Owner>();
  if (row.find("unless_stated")) {
    input.unless_stated = member(row, "unless_stated").name();
    if (!is_key(input.unless_stated)) fail(quote(input.unless_stated) + " is not a key");
  }
  for (const auto& [moved, exponent] : *member(row, "moves").node.map())
    input.levers.push_back(read_lever(moved, exponent));
  return input;
}

}  // namespace

Doubts built_in_doubts() {
  const Node file = read_embedded("doubts.json");
  Doubts doubts{.noise = member(file, "noise").number()};
  for (const std::string section : {"time", "memory"}) {
    const bool of_memory = section == "memory";
    const double width = member(file, section + "_width").number();
    (of_memory ? doubts.memory_floor : doubts.time_floor) =
        width * member(file, section + "_floor").number();
    if (!of_memory) doubts.split_time_floor = width * member(file, "split_time_floor").number();
    for (const auto& [name, row] : *member(file, section).node.map()) {
      doubts.inputs.push_back(read_input(name, row, width));
      doubts.inputs.back().of_memory = of_memory;
    }
  }
  return doubts;
}

}  // namespace stepsim::formats
