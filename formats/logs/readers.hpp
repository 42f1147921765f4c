#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/profile.hpp"
#include "formats/node.hpp"

namespace stepsim::formats::logs {

/// Without blanks at its ends, terminal codes or a launcher's prefix.
using Lines = std::span<const std::string>;
using Words = std::vector<std::string>;

/// What one tool said, of the many that a pasted file may hold.
struct Excerpt {
  std::string kind;
  Node::Map facts;
  Cluster cluster;
  Cluster guessed;                     ///< Counts only where nothing else states the key.
  std::vector<std::string> gpu_names;  ///< As the driver gives them, by index or one for all.
  Bytes gpu_memory;
  std::optional<Watts> power_cap;  ///< The lowest, from a tool that does not tell the default.
  bool lists_every_gpu = false;    ///< Otherwise the node may have more than `cluster` counts.
  std::vector<std::string> hosts;
  std::vector<Reading> readings;
  std::vector<std::string> warnings;

  void add_power_cap(double watts) {
    if (watts >= 10 && Watts{watts} < power_cap.value_or(Watts{1e4})) power_cap = Watts{watts};
  }
};
using Excerpts = std::vector<Excerpt>;

// Each appends what it recognises, and passes over all else.
void read_topology_matrices(Lines lines, Excerpts& found);
void read_gpu_list(Lines lines, Excerpts& found);  ///< nvidia-smi, with -L and with nvlink -s.
void read_smi_query(Lines lines, Excerpts& found);
void read_smi_columns(Lines lines, Excerpts& found);  ///< --query-gpu with --format=csv.
void read_lspci(Lines lines, Excerpts& found);
void read_nccl_tests(Lines lines, Excerpts& found);
void read_bandwidth_test(Lines lines, Excerpts& found);
void read_p2p_test(Lines lines, Excerpts& found);
void read_nvbandwidth(Lines lines, Excerpts& found);
void read_iperf(Lines lines, Excerpts& found);
void read_nvbandwidth_json(std::string_view text, const Place& place, Excerpts& found);
void read_nccl_topology(std::string_view text, const Place& place, Excerpts& found);

/// A file of measurements of collectives, whose rows may be of several setups of one machine.
[[nodiscard]] Profile profile_of_measurements(const Node& file, const std::string& source);

// What the readers share.

inline constexpr int most_gpus = 128;

[[nodiscard]] Words words_in(std::string_view line);
[[nodiscard]] bool has(std::string_view text, std::string_view part);
/// What follows the first `mark`, trimmed; empty where there is none.
[[nodiscard]] std::string_view after(std::string_view text, std::string_view mark);
/// The number that `text` starts with, as in "16GT/s". Not one that is negative or absurd.
[[nodiscard]] std::optional<double> leading_number(std::string_view text);
/// A whole number below `limit` at the start of `text`.
[[nodiscard]] std::optional<int> leading_index(std::string_view text, int limit = most_gpus);
[[nodiscard]] std::string pair_name(int a, int b);  ///< "0-1"
[[nodiscard]] std::vector<int> first_gpus(int count);

/// From the transfers a second of a lane, in billions.
[[nodiscard]] int pcie_generation(double gigatransfers);
/// States `cluster.pcie` and the fact of that name, if every slot is a real one.
void state_slots(Excerpt& excerpt, std::vector<PcieSlot> slots);
/// States `cluster.nvlink` and the fact of that name, from the links between each two GPUs.
void state_nvlink(Excerpt& excerpt, const std::vector<std::vector<int>>& links);
/// The sockets behind so many NUMA nodes with GPUs, where that can be told.
void state_sockets(Excerpt& excerpt, int numa_nodes, int gpus);
/// The catalog's name for a PCI device number of NVIDIA's, such as "2684"; or empty.
[[nodiscard]] std::string gpu_of_device(std::string_view number);

}  // namespace stepsim::formats::logs
