#include "commands/list.hpp"

#include <fmt/format.h>

#include "core/error.hpp"
#include "core/names.hpp"
#include "core/quantity_text.hpp"
#include "core/words.hpp"
#include "formats/catalog.hpp"
#include "formats/gpu.hpp"
#include "report/key_reference.hpp"
#include "workload/model.hpp"

namespace stepsim::commands {
namespace {

using formats::Catalog;
using formats::Node;
using report::Page;

void add_gpus(Page& page) {
  std::vector<Page::Row> rows{
      {"name", "generation", "memory", "bandwidth", "fp32", "16-bit", "PCIe", "NVLink"}};
  for (const Catalog::Row& row : formats::gpu_catalog().rows()) {
    const Gpu gpu = formats::read_gpu({row.name});
    rows.push_back({gpu.name, std::string(name_of(gpu.architecture)), text_of(gpu.memory),
                    text_of(gpu.memory_speed), text_of(gpu.fp32),
                    gpu.fp16.value() > 0 ? text_of(gpu.fp16) : "-",
                    fmt::format("{}.0", gpu.pcie_generation), std::string(name_of(gpu.nvlink))});
  }
  page.heading("GPUs (--gpu NAME)");
  page.table(rows);
}

void add_machines(Page& page) {
  std::vector<Page::Row> rows;
  for (const Catalog::Row& row : formats::machine_catalog().rows())
    rows.push_back({row.name, *row.value.find("description")->text()});
  page.heading("Machines (--machine NAME)");
  page.table(rows);
}

void add_models(Page& page) {
  std::map<std::string, std::vector<std::string>> by_type;
  for (const std::string_view type : workload::model_types())
    by_type.try_emplace(std::string(type));
  for (const Catalog::Row& row : formats::model_catalog().rows()) {
    by_type[*row.value.find("config")->find("model_type")->text()].push_back(row.name);
  }
  std::vector<Page::Row> rows{{"model_type", "names"}};
  for (const auto& [type, models] : by_type) rows.push_back({type, joined(models, ", ")});
  page.heading("Models (--model NAME, or --model PATH to any config.json of these types)");
  page.table(rows);
}

Node rows_node(const Catalog& catalog) {
  Node::List rows;
  for (const Catalog::Row& row : catalog.rows()) {
    Node::Map members = *row.value.map();
    members.emplace(members.begin(), "name", row.name);
    rows.emplace_back(std::move(members));
  }
  return rows;
}

Node keys_node() {
  Node::List rows;
  for (const report::KeyEntry& key : report::key_entries()) {
    rows.emplace_back(Node::Map{
        {"name", key.name}, {"values", key.values}, {"default", key.fallback}, {"help", key.help}});
  }
  return rows;
}

}  // namespace

Answer list(const ListOptions& options) {
  constexpr auto topics = spell("gpus", "machines", "models", "keys");
  std::string_view topic;
  if (!options.topic.empty()) {
    topic = topics[formats::Field{Node(options.topic).at(formats::Place::named("list"))}.choice(
        topics)];
  }
  if (options.markdown && topic != "keys") {
    throw InputError("", "only the keys come as Markdown", "run `stepsim list keys --markdown`",
                     "--markdown");
  }
  const auto wanted = [topic](std::string_view catalog) {
    return topic.empty() || topic == catalog;
  };

  const auto json = [=]() -> Node {
    Node::Map members;
    if (wanted("gpus")) members.emplace_back("gpus", rows_node(formats::gpu_catalog()));
    if (wanted("machines")) members.emplace_back("machines", rows_node(formats::machine_catalog()));
    if (wanted("models")) members.emplace_back("models", rows_node(formats::model_catalog()));
    if (topic == "keys") members.emplace_back("keys", keys_node());
    return members;
  };
  const auto text = [=](report::Colour colour) {
    if (topic == "keys")
      return options.markdown ? report::keys_markdown() : report::keys_text(colour);
    Page page(colour);
    if (wanted("gpus")) add_gpus(page);
    if (wanted("machines")) add_machines(page);
    if (wanted("models")) add_models(page);
    return page.text();
  };
  return {json, text};
}

}  // namespace stepsim::commands
