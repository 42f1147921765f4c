#include "cli/flags.hpp"

#include <algorithm>
#include <array>

#include "report/key_reference.hpp"

namespace stepsim::cli {
namespace {

struct Row {
  const char* name;
  std::string_view key;
  const char* placeholder;
};

constexpr auto rows = std::to_array<Row>({
    {"--model", "model", "MODEL"},
    {"--gpu", "cluster.gpu", "GPU"},
    {"--gpus", "cluster.gpus_per_node", "N"},
    {"--nodes", "cluster.nodes", "N"},
    {"--nvlink", "cluster.nvlink", "KIND"},
    {"--pcie", "cluster.pcie", "SLOT"},
    {"--network", "cluster.network.kind", "KIND"},
    {"--network-speed", "cluster.network.speed", "RATE"},
    {"--framework", "training.framework", "NAME"},
    {"--strategy", "training.strategy", "NAME"},
    {"--micro-batch", "training.micro_batch", "N"},
    {"--grad-accum", "training.grad_accum", "N"},
    {"--seq-len", "training.seq_len", "N"},
    {"--precision", "training.precision", "NAME"},
    {"--attention", "training.attention", "NAME"},
    {"--checkpointing", "training.checkpointing", "MODE"},
    {"--optimizer", "training.optimizer", "NAME"},
    {"--quantization", "training.quantization", "NAME"},
    {"--samples", "data.samples", "N"},
    {"--epochs", "data.epochs", "N"},
    {"--op", "collective.op", "NAME"},
    {"--bytes", "collective.bytes", "SIZE"},
});

}  // namespace

std::vector<ShortFlag> short_flags(std::string_view section) {
  const std::vector<report::KeyEntry> keys = report::key_entries();
  std::vector<ShortFlag> flags;
  for (const Row& row : rows) {
    if (!row.key.starts_with(section)) continue;
    const report::KeyEntry& key = *std::ranges::find(keys, row.key, &report::KeyEntry::name);
    const bool has_choices = key.name != "model" && key.values.find(',') != std::string::npos;
    flags.push_back({row.name, key.name, row.placeholder, has_choices ? key.values : key.help});
  }
  return flags;
}

formats::Change change_of(const ShortFlag& flag, const std::string& value) {
  // A path may hold characters that mean something in YAML.
  if (flag.key == "model" && !value.starts_with('{')) {
    return {flag.key, formats::Node(value).at(formats::Place::named(flag.name))};
  }
  return formats::parse_change(flag.key + '=' + value, flag.name);
}

}  // namespace stepsim::cli
