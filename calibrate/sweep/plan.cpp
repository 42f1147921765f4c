#include "calibrate/sweep/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/quantity_text.hpp"

namespace stepsim::calibrate {
namespace {

struct MatmulPrecision {
  const char* name;
  int capability;  ///< The first with units for it.
};
constexpr auto precisions = std::to_array<MatmulPrecision>(
    {{"bf16", 80}, {"fp16", 60}, {"tf32", 80}, {"fp32", 0}, {"fp8", 89}});

/// Tokens, outputs and inputs of layers of Llama 7B, GPT-2 and BERT, of their weights' gradients,
/// and of a LoRA adapter. The first is large enough to reach the power limit.
constexpr auto shapes = std::to_array<MatmulShape>({{8192, 8192, 8192},
                                                    {4096, 4096, 4096},
                                                    {8192, 3072, 768},
                                                    {4096, 11008, 4096},
                                                    {4096, 4096, 11008},
                                                    {512, 4096, 4096},
                                                    {2048, 2048, 2048},
                                                    {4096, 1024, 1024},
                                                    {1024, 1024, 16384},
                                                    {4096, 50304, 768},
                                                    {16384, 64, 4096}});
constexpr MatmulShape middle_shape = shapes[1];

std::vector<int> first(int count) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

Bytes rounded_down(Bytes size, double unit) {
  return Bytes{std::max(1.0, std::floor(size.value() / unit)) * unit};
}

/// In fp32, with cuBLASLt's workspace.
Bytes memory_for(MatmulShape shape) {
  const double rows = shape.rows;
  const double columns = shape.columns;
  return Bytes{4 * (rows * columns + (rows + columns) * shape.depth)} + 32 * mib;
}

class Planner {
 public:
  Planner(const Inventory& inventory, int nodes, Depth depth)
      : inventory_(inventory),
        nodes_(nodes),
        quick_(depth == Depth::quick),
        all_(first(static_cast<int>(inventory.capabilities.size()))),
        // The rest is for NCCL's own buffers, and for whoever else is on the GPU.
        room_(0.7 * inventory.free_memory - 256 * mib) {}

  Plan plan() && {
    host();
    if (inventory_.has_disk) disk();
    if (nodes_ > 1) tcp();
    if (!all_.empty() && room_ < 64 * mib) {
      leave_out("the GPUs", fmt::format("one has only {} free", text_of(inventory_.free_memory)));
    } else if (!all_.empty()) {
      compute();
      host_links();
      if (all_.size() > 1) peer_copies();
      if (all_.size() > 1) local_collectives();
      if (nodes_ > 1) network_collectives();
    }
    return std::move(plan_);
  }

 private:
  void begin(const char* name, double weight) { plan_.stages.push_back({name, weight, {}}); }

  Piece& add(Reading work, bool essential = false) {
    return plan_.stages.back().pieces.emplace_back(
        Piece{.work = std::move(work), .essential = essential});
  }

  void leave_out(const std::string& what, const std::string& reason) {
    if (std::ranges::count(plan_.left_out, what, &LeftOut::what) == 0) {
      plan_.left_out.push_back({what, reason});
    }
  }

  bool fits(Bytes need, const std::string& what) {
    if (need > room_) {
      leave_out(what, fmt::format("a GPU has only {} free", text_of(inventory_.free_memory)));
    }
    return need <= room_;
  }

  void host() {
    begin("the CPU", 10);
    std::vector<int> counts{inventory_.cores};
    for (int count = 1; count < inventory_.cores; count *= quick_ ? 8 : 2) counts.push_back(count);
    for (const int threads : counts) {
      // Well past the caches.
      const Bytes wanted = std::clamp(threads * 64 * mib, 256 * mib, quick_ ? gib : 4 * gib);
      const Bytes size = rounded_down(std::min(wanted, inventory_.ram / 8), 28.0 * 16 * threads);
      const bool all_cores = threads == inventory_.cores;
      if (all_cores || threads == 1) {
        add({.probe = Probe::host_memory, .threads = threads, .bytes = size}, all_cores);
      }
      add({.probe = Probe::cpu_adam, .threads = threads, .bytes = size}, all_cores);
    }
  }

  void disk() {
    begin("the disk", 6);
    for (const char* const way : {"write", "read"}) {
      add({.probe = Probe::disk, .variant = way, .bytes = (quick_ ? 64 : 512) * mib}, true);
    }
  }

  void tcp() {
    begin("the network", 6);
    for (const auto& [variant, size] : {std::pair{"stream", 16 * mib}, {"latency", Bytes{1}}}) {
      for (int node = 1; node < nodes_; ++node) {
        add({.probe = Probe::tcp, .variant = variant, .node = node, .nodes = 2, .bytes = size},
            node == 1)
            .together = {0, node};
      }
    }
  }

  [[nodiscard]] std::vector<int> gpus_with(const MatmulPrecision& precision) const {
    std::vector<int> gpus = all_;
    std::erase_if(gpus,
                  [&](int gpu) { return inventory_.capabilities[gpu] < precision.capability; });
    return gpus;
  }

  /// What training on all the GPUs would use. Pascal's 16-bit products gain nothing.
  [[nodiscard]] const char* usual_precision() const {
    const int oldest = *std::ranges::min_element(inventory_.capabilities);
    return oldest >= 80 ? "bf16" : oldest >= 70 ? "fp16" : "fp32";
  }

  void add_matmul(const MatmulPrecision& precision, MatmulShape shape) {
    const std::vector<int> gpus = gpus_with(precision);
    if (gpus.empty() || !fits(memory_for(shape), "the largest matrix products")) return;
    const bool is_first = plan_.stages.back().pieces.empty();
    add({.probe = Probe::matmul, .variant = precision.name, .gpus = gpus, .shape = shape}, is_first)
        .heating = Seconds{is_first ? (quick_ ? 1.5 : 5) : 0};
  }

  /// All GPUs work at once, as in training: they share a power supply and a case.
  void compute() {
    begin("matrix products", 24);
    const auto& usual = *std::ranges::find_if(precisions, [&](const MatmulPrecision& precision) {
      return precision.name == std::string_view(usual_precision());
    });
    for (std::size_t index = 0; index < (quick_ ? 3 : shapes.size()); ++index) {
      add_matmul(usual, shapes[index]);
      if (index > (quick_ ? 0 : 3)) continue;
      for (const MatmulPrecision& other : precisions) {
        if (&other != &usual) add_matmul(other, shapes[index]);
      }
    }

    begin("GPU memory", 6);
    // 672 bytes are whole vectors for a copy, a sum and Adam.
    const Bytes large = rounded_down(std::min(2 * gib, room_), 672);
    for (const char* const variant : {"kernel", "memcpy", "plain-kernel"}) {
      add({.probe = Probe::gpu_memory, .variant = variant, .gpus = all_, .bytes = large},
          plan_.stages.back().pieces.empty());
    }
    add({.probe = Probe::elementwise, .gpus = all_, .bytes = large});
    add({.probe = Probe::gpu_adam, .gpus = all_, .bytes = large});
    // One at a time: threads of one process contend for the driver's locks, as ranks do not.
    for (const int gpu : all_) add({.probe = Probe::launch, .gpus = {gpu}});
  }

  void host_links() {
    begin("copies to and from the host", 8);
    const double count = static_cast<double>(all_.size());
    const Bytes large =
        rounded_down(std::min((quick_ ? 32 : 64) * mib, inventory_.ram / 16 / count), 4096);
    const auto both_ways = [&](const char* variant, const std::vector<int>& gpus, Bytes size) {
      for (const Probe probe : {Probe::host_to_device, Probe::device_to_host}) {
        add({.probe = probe, .variant = variant, .gpus = gpus, .bytes = size},
            plan_.stages.back().pieces.size() < 2);
      }
    };
    both_ways("pinned", {0}, large);
    if (count > 1) both_ways("pinned", all_, large);
    both_ways("pageable", {0}, large);
    both_ways("pinned", {0}, 4 * kib);
    for (int gpu = 1; gpu < count; ++gpu) both_ways("pinned", {gpu}, large);
    if (quick_) return;
    if (count > 1) both_ways("pageable", all_, large);
    for (int gpu = 1; gpu < count; ++gpu) both_ways("pageable", {gpu}, large);
  }

  void peer_copies() {
    begin("copies between GPUs", 9);
    const Bytes size = rounded_down(std::min((quick_ ? 32 : 128) * mib, room_ / 2), 4096);
    const int count = static_cast<int>(all_.size());
    for (const char* const variant : {"one-way", "both-ways"}) {
      for (int from = 0; from < count; ++from) {
        for (int to = from + 1; to < count; ++to) {
          add({.probe = Probe::peer_copy, .variant = variant, .gpus = {from, to}, .bytes = size},
              plan_.stages.back().pieces.empty());
        }
      }
    }
  }

  Piece* add_collective(const Piece& group, std::string_view operation, Bytes size) {
    if (!fits(2 * size, "the largest collectives")) return nullptr;
    Piece& piece = plan_.stages.back().pieces.emplace_back(group);
    const double ranks = static_cast<double>(group.work.gpus.size()) * group.work.nodes;
    piece.work.variant = operation;
    piece.work.bytes = rounded_down(size, 16 * ranks);  // Whole vectors for every rank.
    return &piece;
  }

  /// All-reduce from 1 KiB up in steps of `factor`, and then the others, small sizes first.
  void sweep(const Piece& group, double factor, bool essential) {
    const Bytes largest = quick_ ? 256 * mib : gib;
    for (Bytes size = kib; size <= largest; size *= factor) {
      Piece* const piece = add_collective(group, "all_reduce", size);
      if (piece) piece->essential = essential && size <= 4 * mib;
    }
    for (Bytes size = quick_ ? 16 * mib : kib; size <= (quick_ ? 16 * mib : gib); size *= factor) {
      for (const std::string_view operation : names<CollectiveOp>) {
        if (operation != "all_reduce") add_collective(group, operation, size);
      }
    }
  }

  void overlap(const Piece& group) {
    const Bytes size = (quick_ ? 32 : 256) * mib;
    if (!fits(2 * size + memory_for(middle_shape), "collectives beside a matrix product")) return;
    Piece& piece = *add_collective(group, "all_reduce", size);
    piece.work.overlapped = true;
    piece.beside = {.probe = Probe::matmul,
                    .variant = usual_precision(),
                    .shape = middle_shape,
                    .overlapped = true};
  }

  static Piece group_of(std::vector<int> gpus, const std::vector<int>& nodes = {}) {
    return {.work = {.probe = Probe::collective,
                     .nodes = std::max(1, static_cast<int>(nodes.size())),
                     .gpus = std::move(gpus)},
            .together = nodes};
  }

  void local_collectives() {
    begin("collectives", quick_ ? 60 : 36);
    sweep(group_of(all_), quick_ ? 8 : 4, true);
    overlap(group_of(all_));
    if (all_.size() == 2) return;
    if (quick_) return leave_out("collectives on pairs of GPUs", "--quick was given");

    // A group takes a second or more to start, so: the nearest pair, the furthest, and a half.
    begin("collectives on pairs", 16);
    sweep(group_of({0, 1}), 32, false);
    sweep(group_of({0, all_.back()}), 32, false);
    if (all_.size() < 6) return;
    begin("collectives on half the GPUs", 6);
    const Piece half = group_of(first(static_cast<int>(all_.size()) / 2));
    for (const Bytes size : {kib, mib, 256 * mib}) add_collective(half, "all_reduce", size);
  }

  void network_collectives() {
    begin("collectives across nodes", 50);
    sweep(group_of(all_, first(nodes_)), quick_ ? 8 : 4, true);
    overlap(group_of(all_, first(nodes_)));
    if (nodes_ == 2) return;

    begin("each node's link", 12);
    for (int node = 1; node < nodes_; ++node) {
      Piece pair = group_of({0}, {0, node});
      pair.work.node = node;
      add_collective(pair, "all_reduce", 32 * mib);
    }
  }

  const Inventory& inventory_;
  int nodes_;
  bool quick_;
  std::vector<int> all_;
  Bytes room_;
  Plan plan_;
};

}  // namespace

Plan plan_for(const Inventory& inventory, int nodes, Depth depth) {
  return Planner(inventory, nodes, depth).plan();
}

}  // namespace stepsim::calibrate
