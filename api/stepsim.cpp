#include "api/stepsim.hpp"

#include <algorithm>
#include <charconv>
#include <stdexcept>
#include <utility>

#include "commands/compare.hpp"
#include "commands/explain.hpp"
#include "commands/plan.hpp"
#include "commands/simulate.hpp"
#include "formats/json.hpp"
#include "formats/yaml.hpp"

namespace stepsim {

using formats::Node;

struct Answer::Contents {
  commands::Answer answer;
  Node json;
};

namespace {

template <class Command, class... Options>
Answer ask(Command command, const std::string& scenario, const Options&... options) {
  try {
    const formats::Place start{std::make_shared<formats::Source>(formats::Source{"scenario"}), 1};
    commands::Request request;
    request.input = commands::Input{formats::parse_yaml(scenario, start)};
    const commands::Answer answer = command(request, options...);
    return Answer(std::make_shared<Answer::Contents>(Answer::Contents{answer, answer.json()}));
  } catch (const InputError& error) {
    throw std::invalid_argument(error.what());
  }
}

const Node* child(const Node& parent, std::string_view name) {
  const Node::List* const list = parent.list();
  if (!list) return parent.find(name);
  std::size_t index = list->size();
  const char* const end = name.data() + name.size();
  const bool is_index = std::from_chars(name.data(), end, index).ptr == end;
  return is_index && index < list->size() ? &(*list)[index] : nullptr;
}

template <class Value>
const Value& value_at(const Node& root, std::string_view path, const Value* (Node::*as)() const) {
  const Node* node = &root;
  for (std::size_t start = 0; node && start < path.size();) {
    const std::size_t end = std::min(path.find('.', start), path.size());
    node = child(*node, path.substr(start, end - start));
    start = end + 1;
  }
  const Value* const value = node ? (node->*as)() : nullptr;
  if (!value) throw std::out_of_range("the answer has no such value at " + formats::quote(path));
  return *value;
}

}  // namespace

Answer::Answer(std::shared_ptr<const Contents> contents) : contents_(std::move(contents)) {}

std::string Answer::json() const { return formats::json_text(contents_->json); }

std::string Answer::text() const { return contents_->answer.text(report::Colour::off); }

double Answer::number(std::string_view path) const {
  return value_at(contents_->json, path, &Node::number);
}

bool Answer::boolean(std::string_view path) const {
  return value_at(contents_->json, path, &Node::boolean);
}

std::string Answer::string(std::string_view path) const {
  return value_at(contents_->json, path, &Node::text);
}

std::size_t Answer::size(std::string_view path) const {
  return value_at(contents_->json, path, &Node::list).size();
}

Answer simulate(const std::string& scenario) {
  return ask(commands::simulate, scenario, commands::SimulateOptions{});
}

Answer compare(const std::string& scenario, const std::vector<std::string>& alternatives) {
  return ask(commands::compare, scenario, commands::CompareOptions{.alternatives = alternatives});
}

Answer plan(const std::string& scenario) {
  return ask(commands::plan, scenario, commands::PlanOptions{});
}

Answer explain(const std::string& scenario) { return ask(commands::explain, scenario); }

}  // namespace stepsim
