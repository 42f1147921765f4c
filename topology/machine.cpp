#include "topology/machine.hpp"

#include <algorithm>
#include <boost/graph/breadth_first_search.hpp>
#include <boost/graph/compressed_sparse_row_graph.hpp>
#include <boost/graph/filtered_graph.hpp>
#include <boost/range/iterator_range_core.hpp>

#include "topology/likeness.hpp"
#include "topology/node.hpp"

namespace stepsim::topology {
namespace {

constexpr Seconds drive_latency = 100 * microsecond;

/// One direction of a wire.
struct Step {
  const Wire* wire = nullptr;
  bool down = true;

  [[nodiscard]] int link() const { return down ? wire->down : wire->up; }
  [[nodiscard]] int opposite_link() const { return down ? wire->up : wire->down; }
};

using Wiring = boost::compressed_sparse_row_graph<boost::directedS, boost::no_property, Step,
                                                  boost::no_property, unsigned, unsigned>;

Wiring wire_up(const Node& node) {
  std::vector<std::pair<unsigned, unsigned>> ends;
  std::vector<Step> steps;
  ends.reserve(2 * node.wires.size());
  steps.reserve(2 * node.wires.size());
  for (const Wire& wire : node.wires) {
    ends.emplace_back(wire.upper, wire.lower);
    steps.push_back({&wire, true});
    ends.emplace_back(wire.lower, wire.upper);
    steps.push_back({&wire, false});
  }
  return {boost::edges_are_unsorted_multi_pass, ends.begin(), ends.end(), steps.begin(),
          static_cast<unsigned>(node.parts.size())};
}

struct NotNvlink {
  const Wiring* wiring = nullptr;
  bool operator()(Wiring::edge_descriptor edge) const {
    return (*wiring)[edge].wire->kind != WireKind::nvlink;
  }
};

/// How a search from the first socket reached a part.
struct Reached {
  const Wire* by = nullptr;
  int depth = 0;
};

struct RecordTree : boost::default_bfs_visitor {
  std::vector<Reached>* tree = nullptr;
  void tree_edge(Wiring::edge_descriptor edge, const auto& graph) const {
    (*tree)[target(edge, graph)] = {graph[edge].wire, (*tree)[source(edge, graph)].depth + 1};
  }
};

/// What moves the bytes, which decides what they cost the opposite direction of a PCIe link.
enum class Mover : char {
  device,   ///< A NIC or a drive, in large packets: nothing to speak of.
  gpu,      ///< A copy engine, or a kernel that writes to a peer.
  staging,  ///< A kernel that writes and reads host memory, in small requests.
};

}  // namespace

struct Machine::Graph {
  Graph(const Cluster& its_cluster, const LinkParameters& its_parameters)
      : cluster(its_cluster),
        parameters(its_parameters),
        node(lay_out(cluster, parameters)),
        wiring(wire_up(node)),
        tree(node.parts.size()) {
    // Without NVLink the node is a tree, so one search finds every route.
    std::vector<boost::default_color_type> colors(node.parts.size());
    RecordTree record;
    record.tree = &tree;
    boost::breadth_first_search(boost::make_filtered_graph(wiring, NotNvlink{&wiring}), 0U,
                                boost::visitor(record).color_map(colors.data()));
  }

  /// Bytes on the opposite direction for each byte moved.
  [[nodiscard]] double backwash(const Wire& wire, Mover mover) const {
    if (wire.kind != WireKind::pcie || mover == Mover::device) return 0;
    double share = parameters.pcie_duplex_share;
    if (mover == Mover::staging && node.parts[wire.lower].kind == PartKind::gpu) {
      share = std::min(share, parameters.staging_share * 16 / wire.slot.lanes);
    }
    return std::max(0.0, parameters.pcie_share / share - 1);
  }

  /// Loads the route between two parts: up from both ends to where they meet.
  void walk(Traffic& traffic, int from, int to, double weight, Mover mover) const {
    while (from != to) {
      const bool down = tree[to].depth > tree[from].depth;
      int& deeper = down ? to : from;
      const Step step{tree[deeper].by, down};
      traffic.add(step.link(), weight);
      traffic.add(step.opposite_link(), weight * backwash(*step.wire, mover));
      deeper = step.wire->upper;
    }
  }

  /// Between a GPU's kernel and a socket's memory: half of a transfer through the host.
  void stage(Traffic& traffic, const Seat& gpu, int socket, bool writes, double weight) const {
    const int memory = node.sockets[socket].memory;
    walk(traffic, writes ? gpu.part : memory, writes ? memory : gpu.part, weight, Mover::staging);
    if (tree[gpu.part].by->kind == WireKind::pcie) {
      traffic.add(node.relay_link, weight / 2);
    }
  }

  void cross_nic(Traffic& traffic, const Seat& gpu, const Seat& nic, bool sends,
                 double weight) const {
    int end = gpu.part;
    if (!*cluster.network.gpudirect) {
      const Socket& socket = node.sockets[nic.socket];
      stage(traffic, gpu, nic.socket, sends, weight);
      // The kernel's socket code copies each byte once more.
      if (cluster.network.kind == NetworkKind::ethernet) {
        traffic.add(socket.memory_link, 2 * weight);
      }
      end = socket.memory;
    }
    walk(traffic, sends ? end : nic.part, sends ? nic.part : end, weight, Mover::device);
  }

  [[nodiscard]] const Step* nvlink(unsigned from, unsigned to) const {
    const auto [edge, found] = boost::edge(from, to, wiring);
    return found && wiring[edge].wire->kind == WireKind::nvlink ? &wiring[edge] : nullptr;
  }

  [[nodiscard]] Path path(std::initializer_list<int> stops, Mover mover, Seconds latency) const {
    Traffic traffic(node.links.size());
    for (const int* stop = stops.begin(); stop + 1 != stops.end(); ++stop) {
      walk(traffic, stop[0], stop[1], 1, mover);
    }
    return {traffic.loads(), latency};
  }

  [[nodiscard]] const Socket& socket_of(int gpu) const {
    return node.sockets[node.gpus[gpu].socket];
  }
  [[nodiscard]] Seconds copy_latency() const { return Seconds{parameters.copy_latency}; }

  const Cluster& cluster;
  LinkParameters parameters;
  Node node;
  Wiring wiring;
  std::vector<Reached> tree;
};

Machine::Machine(const Cluster& cluster, const LinkParameters& parameters)
    : graph_(std::make_unique<Graph>(cluster, parameters)) {}

Machine::~Machine() = default;

const Cluster& Machine::cluster() const { return graph_->cluster; }
const Node& Machine::node() const { return graph_->node; }
std::span<const Link> Machine::links() const { return node().links; }
std::string Machine::link_name(int link) const { return topology::link_name(node(), link); }
std::vector<int> Machine::representatives() const { return like_gpus(node(), cluster()); }
std::vector<int> Machine::link_representatives() const { return like_links(node(), cluster()); }

Path Machine::to_host(int gpu) const {
  return graph_->path({node().gpus[gpu].part, graph_->socket_of(gpu).memory}, Mover::gpu,
                      graph_->copy_latency());
}

Path Machine::from_host(int gpu) const {
  return graph_->path({graph_->socket_of(gpu).memory, node().gpus[gpu].part}, Mover::gpu,
                      graph_->copy_latency());
}

Path Machine::peer_copy(int from, int to) const {
  const Seconds latency = graph_->copy_latency();
  if (from == to) return {{}, latency};
  if (nvlink_between(from, to).value() > 0) {
    Traffic traffic(links().size());
    add_nvlink(traffic, from, to, 1);
    return {traffic.loads(), latency};
  }
  const int sender = node().gpus[from].part;
  const int receiver = node().gpus[to].part;
  if (*cluster().p2p) return graph_->path({sender, receiver}, Mover::gpu, latency);
  return graph_->path({sender, graph_->socket_of(to).memory, receiver}, Mover::gpu, 2 * latency);
}

Path Machine::host_memory(int gpu) const { return {{{graph_->socket_of(gpu).memory_link, 1}}}; }

Path Machine::disk(int gpu) const {
  const Socket& socket = graph_->socket_of(gpu);
  return graph_->path({socket.drives, socket.memory}, Mover::device, drive_latency);
}

BytesPerSecond Machine::nvlink_between(int a, int b) const {
  if (cluster().nvlink->kind == NvlinkKind::nvswitch) return cluster().gpu_at(a).nvlink_speed;
  const Step* direct = graph_->nvlink(node().gpus[a].part, node().gpus[b].part);
  return direct != nullptr ? direct->wire->nominal : BytesPerSecond{};
}

bool Machine::share_pcie_switch(int a, int b) const {
  const int parent = node().gpus[a].parent;
  return parent == node().gpus[b].parent && node().parts[parent].kind == PartKind::pcie_switch;
}

int Machine::nearest_nic(int gpu) const {
  return static_cast<int>(gpu * node().nics.size() / node().gpus.size());
}

bool Machine::add_nvlink(Traffic& traffic, int from, int to, double weight) const {
  const Wiring& wiring = graph_->wiring;
  const unsigned start = node().gpus[from].part;
  const unsigned goal = node().gpus[to].part;
  if (const Step* direct = graph_->nvlink(start, goal)) {
    traffic.add(direct->link(), weight);
    return true;
  }
  for (const auto edge : boost::make_iterator_range(out_edges(start, wiring))) {
    if (wiring[edge].wire->kind != WireKind::nvlink) continue;
    if (const Step* onward = graph_->nvlink(target(edge, wiring), goal)) {
      traffic.add(wiring[edge].link(), weight);
      traffic.add(onward->link(), weight);
      return true;
    }
  }
  return false;
}

void Machine::add_peer(Traffic& traffic, int from, int to, double weight) const {
  graph_->walk(traffic, node().gpus[from].part, node().gpus[to].part, weight, Mover::gpu);
}

void Machine::add_staged(Traffic& traffic, int from, int to, double weight) const {
  const Seat& receiver = node().gpus[to];
  graph_->stage(traffic, node().gpus[from], receiver.socket, true, weight);
  graph_->stage(traffic, receiver, receiver.socket, false, weight);
}

void Machine::add_send(Traffic& traffic, int gpu, int nic, double weight) const {
  graph_->cross_nic(traffic, node().gpus[gpu], node().nics[nic], true, weight);
}

void Machine::add_receive(Traffic& traffic, int gpu, int nic, double weight) const {
  graph_->cross_nic(traffic, node().gpus[gpu], node().nics[nic], false, weight);
}

}  // namespace stepsim::topology
