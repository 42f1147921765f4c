// The XML that NCCL writes to NCCL_TOPO_DUMP_FILE.

#include <fmt/format.h>

#include <algorithm>
#include <boost/property_tree/ptree.hpp>
#include <boost/property_tree/xml_parser.hpp>
#include <map>
#include <set>
#include <sstream>
#include <utility>

#include "core/error.hpp"
#include "core/words.hpp"
#include "formats/logs/readers.hpp"
#include "formats/tree_builder.hpp"

namespace stepsim::formats::logs {
namespace {

using Tree = boost::property_tree::ptree;

std::string attribute(const Tree& element, const std::string& name) {
  return element.get("<xmlattr>." + name, "");
}

/// The parser recurses, so the depth is bounded first. Any tag that may be left open counts.
void check_depth(std::string_view xml, const Place& place) {
  int depth = 0;
  bool quoted = false;
  bool in_tag = false;
  for (std::size_t at = 0; at + 1 < xml.size(); ++at) {
    const std::string_view next = xml.substr(at, 2);
    if (in_tag && next[0] == '"') quoted = !quoted;
    if (quoted) continue;
    if (next == "<!" || next == "<?" || (in_tag && next[0] == '\'')) {
      if (xml.substr(at, 4) != "<!--")
        throw InputError("", "this is not XML as NCCL writes it", "", place.text());
      at = std::min(xml.find("-->", at + 4), xml.size());
      continue;
    }
    if (next[0] == '<' || next[0] == '>') in_tag = next[0] == '<';
    if (next == "</" || (in_tag && next == "/>")) {
      --depth;
    } else if (next[0] == '<' && ++depth > deepest_input) {
      throw InputError("", fmt::format("the input is nested over {} levels deep", deepest_input),
                       "is this the right file?", place.text());
    }
  }
}

struct FoundGpu {
  int index = 0;
  std::string address;
  std::string name;
  PcieSlot slot;
  const Tree* cpu = nullptr;
  const Tree* top_switch = nullptr;
  std::map<std::string, int> nvlinks;  ///< By the address at the far end.
  bool switched = false;
};

struct FoundNic {
  double megabits = 0;
  bool rdma = false;
};

struct Machine {
  std::vector<FoundGpu> gpus;
  std::map<std::string, FoundNic> nics;
};

/// `above` has what the elements around `element` say.
void walk(const Tree& element, const FoundGpu& above, Machine& machine) {
  for (const auto& [tag, child] : element) {
    FoundGpu here = above;
    if (tag == "cpu") here.cpu = &child;
    if (tag == "pci") {
      if (here.top_switch == nullptr) here.top_switch = &child;
      here.address = lower_case(attribute(child, "busid"));
      const std::string device = attribute(child, "device");
      here.name = gpu_of_device(after(device, "0x"));
      here.slot = {pcie_generation(leading_number(attribute(child, "link_speed")).value_or(0)),
                   leading_index(attribute(child, "link_width")).value_or(0)};
    } else if (tag == "gpu") {
      here.index = leading_index(attribute(child, "dev")).value_or(0);
      for (const auto& [kind, link] : child) {
        if (kind != "nvlink") continue;
        here.switched = here.switched || attribute(link, "tclass").starts_with("0x068");
        here.nvlinks[lower_case(attribute(link, "target"))] +=
            leading_index(attribute(link, "count")).value_or(0);
      }
      machine.gpus.push_back(std::move(here));
      continue;
    } else if (tag == "net") {
      const std::string guid = attribute(child, "guid");  // A socket's is its small index.
      machine.nics[attribute(child, "name")] = {
          leading_number(attribute(child, "speed")).value_or(0),
          guid.size() > 6 || attribute(child, "name").starts_with("mlx") ||
              attribute(child, "gdr") == "1"};
    }
    if (tag != "<xmlattr>") walk(child, here, machine);
  }
}

void add_network(const Machine& machine, Excerpt& excerpt) {
  excerpt.facts.emplace_back("nics", static_cast<int>(machine.nics.size()));
  FoundNic best;
  for (const auto& [name, nic] : machine.nics) {
    if (nic.megabits > best.megabits) best = nic;
  }
  if (best.megabits < 1 || best.megabits > 1e8) return;
  excerpt.facts.emplace_back("nic_mbit_per_s", best.megabits);
  const auto as_fast = [&](const auto& nic) { return nic.second.megabits == best.megabits; };
  Network& network = excerpt.cluster.network;
  network.speed = BytesPerSecond{best.megabits * 1e6 / 8};
  network.nics_per_node =
      std::min(most_gpus, static_cast<int>(std::ranges::count_if(machine.nics, as_fast)));
  // RoCE looks the same as InfiniBand here.
  excerpt.guessed.network.kind = best.rdma ? NetworkKind::infiniband : NetworkKind::ethernet;
}

void add_gpus(const std::vector<FoundGpu>& gpus, Excerpt& excerpt) {
  const int count = static_cast<int>(gpus.size());
  std::vector<std::vector<int>> links(count, std::vector<int>(count));
  std::vector<PcieSlot> slots;
  std::set<const Tree*> cpus;
  std::map<const Tree*, int> behind;
  int per_switch = 1;
  for (int a = 0; a < count; ++a) {
    const FoundGpu& gpu = gpus[a];
    if (!gpu.name.empty()) excerpt.gpu_names.push_back(gpu.name);
    slots.push_back(gpu.slot);
    cpus.insert(gpu.cpu);
    per_switch = std::max(per_switch, ++behind[gpu.top_switch]);
    for (int b = 0; b < count; ++b) {
      const auto link = gpu.nvlinks.find(gpus[b].address);
      if (a != b && link != gpu.nvlinks.end()) links[a][b] = link->second;
    }
  }
  excerpt.cluster.gpus_per_node = count;
  excerpt.cluster.gpus_per_pcie_switch = per_switch;
  excerpt.facts.emplace_back("numa_nodes", static_cast<int>(cpus.size()));
  excerpt.facts.emplace_back("nvlinks_of_gpu0",
                             Node::Map(gpus[0].nvlinks.begin(), gpus[0].nvlinks.end()));
  state_sockets(excerpt, static_cast<int>(cpus.size()), count);
  state_slots(excerpt, std::move(slots));
  if (gpus[0].switched) {
    excerpt.cluster.nvlink = Nvlink{NvlinkKind::nvswitch, {}};
    excerpt.facts.emplace_back("nvlink", "switch");
  } else {
    state_nvlink(excerpt, links);
  }
}

}  // namespace

void read_nccl_topology(std::string_view text, const Place& place, Excerpts& found) {
  constexpr std::string_view closing = "</system>";
  const std::size_t start = text.find("<system version");
  if (start == std::string_view::npos) return;
  const std::size_t end = text.find(closing, start);
  const std::string_view xml =
      text.substr(start, end == std::string_view::npos ? end : end + closing.size() - start);
  check_depth(xml, place);
  Tree tree;
  try {
    std::istringstream stream{std::string(xml)};
    boost::property_tree::read_xml(stream, tree, boost::property_tree::xml_parser::no_comments);
  } catch (const boost::property_tree::xml_parser_error& error) {
    throw InputError("", "NCCL's topology is not well-formed XML: " + error.message(),
                     "give the whole file, up to </system>", place.text());
  }
  Machine machine;
  walk(tree, {.slot = {0, 0}}, machine);
  if (machine.gpus.size() > most_gpus) return;
  std::ranges::stable_sort(machine.gpus, {}, &FoundGpu::index);
  Excerpt excerpt{.kind = "NCCL topology XML",
                  .facts = {{"gpus", static_cast<int>(machine.gpus.size())}}};
  if (!machine.gpus.empty()) add_gpus(machine.gpus, excerpt);
  add_network(machine, excerpt);
  found.push_back(std::move(excerpt));
}

}  // namespace stepsim::formats::logs
