#include "formats/plan/question.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/words.hpp"
#include "formats/field.hpp"
#include "formats/prices.hpp"
#include "formats/quantity.hpp"

namespace stepsim::formats {
namespace {

constexpr std::size_t most_machines = 64;
constexpr auto plan_keys =
    spell("goal", "global_batch", "deadline", "budget", "price_per_hour", "price_per_gpu_hour",
          "price_per_kwh", "machines", "hours_per_month", "months", "headroom");
constexpr auto machine_keys =
    spell("name", "cluster", "purchase", "hourly", "price_per_gpu_hour", "price_per_kwh");

void check_name(const std::string& section, const std::string& name, const Node& value,
                std::span<const std::string_view> known) {
  if (std::ranges::count(known, name) > 0) return;
  const std::string key = section + '.' + name.substr(0, 200);
  Field{value, key}.refuse("is not a known key",
                           suggestion(name, known, "the keys here are " + joined(known, ", ")));
}

/// 128, [64, 256], "64..256" or "64-256".
Range<double> read_global_batch(const Node& value) {
  const Field field{value, "plan.global_batch", {1, 1e9}};
  std::vector<Node> ends(field.items().begin(), field.items().end());
  if (const std::string* text = value.text(); text && !parse_number(*text)) {
    const std::size_t dots = text->find("..");
    const std::size_t at = dots == std::string::npos ? text->find('-', 1) : dots;
    if (at != std::string::npos) {
      ends = {Node(trimmed(text->substr(0, at))).at(value.place),
              Node(trimmed(text->substr(at + (at == dots ? 2 : 1)))).at(value.place)};
    }
  }
  if (ends.empty() || ends.size() > 2)
    field.refuse("is one number, or the two ends of a range", "write 128, or [64, 256]");
  const int low = field.with(ends.front()).whole_number();
  const int high = field.with(ends.back()).whole_number();
  if (low > high) {
    field.refuse(fmt::format("the range runs backwards, from {} to {}", low, high),
                 fmt::format("write [{}, {}]", high, low));
  }
  return {1.0 * low, 1.0 * high};
}

/// 0.1 or "10%".
double read_headroom(const Node& value) {
  if (const std::string* text = value.text(); text && text->ends_with('%')) {
    const Node percent = Node(trimmed(text->substr(0, text->size() - 1))).at(value.place);
    return Field{percent, "plan.headroom", {0, 100}}.number() / 100;
  }
  return Field{value, "plan.headroom", {0, 1}}.number();
}

const Node& cluster_of(const Node& machine) {
  const Field field{machine, "plan.machines"};
  if (machine.text()) return machine;  // A preset's name.
  if (machine.map()) {
    for (const auto& [name, value] : *machine.map()) {
      check_name("plan.machines", plain_key(name), value, machine_keys);
    }
    for (const auto& [name, value] : *machine.map()) {
      if (plain_key(name) == "cluster" && !value.is_null()) return value;
    }
  }
  field.refuse("a machine needs a cluster",
               "write {name: box, cluster: {gpu: rtx-4090, gpus_per_node: 4}, purchase: 12000}");
}

std::span<const Node> machines_of(const Node& list) {
  const Field field{list, "plan.machines"};
  if (field.items().empty() || field.items().size() > most_machines) {
    field.refuse(
        fmt::format("has {} machines", field.items().size()),
        fmt::format("list from 1 to {}, or leave it out and state cluster", most_machines));
  }
  return field.items();
}

/// `shared` has the prices of the plan section. Its rent is for machines with no price.
MachineOffer read_machine(const Node& machine, const Prices& shared) {
  const ScenarioDocument document(
      Node(Node::Map{{"cluster", cluster_of(machine)}}).at(machine.place));
  MachineOffer offer{.cluster = document.cluster(), .prices = {.per_kwh = shared.per_kwh}};
  offer.name = machine.text() ? *machine.text() : offer.cluster.gpu_at(0).name;
  Prices& prices = offer.prices;
  std::optional<double> own_kwh;
  for (const auto& [typed, value] : machine.map() ? *machine.map() : Node::Map{}) {
    const std::string name = plain_key(typed);
    const std::string key = "plan.machines." + name;
    const Field field{value, key};
    if (value.is_null()) continue;
    if (name == "name" && !trimmed(field.name()).empty()) offer.name = field.name();
    if (name == "purchase") prices.purchase = read_price(field);
    if (name == "hourly") prices.hourly = read_price(field);
    if (name == "price_per_gpu_hour") prices.per_gpu_hour = read_price(field);
    if (name == "price_per_kwh") own_kwh = read_price(field);
  }
  if (!prices.purchase && !prices.hourly && !prices.per_gpu_hour) {
    prices.hourly = shared.hourly;
    prices.per_gpu_hour = shared.per_gpu_hour;
  }
  const bool rented = !prices.purchase && (prices.hourly || prices.per_gpu_hour);
  if (own_kwh || rented) prices.per_kwh = own_kwh;  // Rent includes the electricity.
  return offer;
}

bool has_price(const MachineOffer& machine) {
  const Prices& prices = machine.prices;
  return prices.purchase || prices.hourly || prices.per_gpu_hour || prices.per_kwh;
}

std::vector<MachineOffer> read_machines(const Node& list, const Prices& shared) {
  std::vector<MachineOffer> machines;
  for (const Node& machine : machines_of(list)) {
    MachineOffer offer = read_machine(machine, shared);
    const Field field{machine, "plan.machines"};
    if (std::ranges::count(machines, offer.name, &MachineOffer::name) > 0)
      field.refuse("two machines are called " + quote(offer.name), "give each its own name");
    if (!machines.empty() && has_price(offer) != has_price(machines.front())) {
      field.refuse(fmt::format("only one of {} and {} has a price", quote(machines.front().name),
                               quote(offer.name)),
                   "give each purchase or hourly (0 for one that you own), or give none");
    }
    machines.push_back(std::move(offer));
  }
  return machines;
}

void check_limits(const ScenarioDocument& document, const PlanQuestion& question) {
  const bool has_length = question.scenario.data.samples.has_value() ||
                          question.scenario.training.max_steps.has_value();
  for (const char* key : {"plan.deadline", "plan.budget"}) {
    if (const Node* limit = document.find(key); limit && !has_length) {
      Field{*limit, key}.refuse("needs the length of the run",
                                "state data.samples (--samples N), or training.max_steps");
    }
  }
  if (question.budget && !has_price(question.machines.front())) {
    Field{*document.find("plan.budget"), "plan.budget"}.refuse(
        "needs a price, and stepsim knows none",
        "state plan.price_per_gpu_hour (--price-per-gpu-hour), or each machine's price");
  }
}

}  // namespace

ScenarioDocument with_a_cluster(const ScenarioDocument& document) {
  const Node* const machines = document.find("plan.machines");
  if (!machines || document.find("cluster.gpu")) return document;
  if (const Node::Map keys = document.under("cluster"); !keys.empty() && !document.job_files) {
    const std::string key = "cluster." + keys.front().first;
    Field{keys.front().second, key}.refuse("plan.machines takes the place of cluster",
                                           "state it in each machine's own cluster");
  }
  return document.with({{{"cluster", cluster_of(machines_of(*machines).front())}}});
}

PlanQuestion read_plan_question(const ScenarioDocument& document) {
  if (const Node* section = document.find("plan")) {
    Field{*section, "plan"}.refuse("holds keys, not " + section->description(),
                                   "the keys here are " + joined(plan_keys, ", "));
  }
  PlanQuestion question{.scenario = document.scenario()};
  Prices prices;
  for (const auto& [name, value] : document.under("plan")) {
    check_name("plan", name, value, plan_keys);
    const std::string key = "plan." + name;
    const Field field{value, key};
    if (name == "goal") question.goal = field.choice<Goal>();
    if (name == "global_batch") question.global_batch = read_global_batch(value);
    if (name == "deadline") read({value, key, {1e-3, 1e10}}, question.deadline.emplace());
    if (name == "budget") question.budget = read_price(field);
    if (name == "price_per_hour") prices.hourly = read_price(field);
    if (name == "price_per_gpu_hour") prices.per_gpu_hour = read_price(field);
    if (name == "price_per_kwh") prices.per_kwh = read_price(field);
    if (name == "hours_per_month")
      question.hours_per_month = Field{value, key, {0.01, 744}}.number();
    if (name == "months") question.months = Field{value, key, {0.1, 1200}}.number();
    if (name == "headroom") question.headroom = read_headroom(value);
  }
  const Node* const machines = document.find("plan.machines");
  question.machines = machines ? read_machines(*machines, prices)
                               : std::vector{MachineOffer{"", question.scenario.cluster, prices}};
  check_limits(document, question);
  return question;
}

}  // namespace stepsim::formats
