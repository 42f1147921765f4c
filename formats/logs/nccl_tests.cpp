// nccl-tests' tables, in the layouts from 2017 on.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

#include "core/words.hpp"
#include "formats/logs/readers.hpp"

namespace stepsim::formats::logs {
namespace {

/// Of the out-of-place run, as nccl-tests' own summary tools take it.
struct Row {
  double bytes = 0;
  double microseconds = 0;
  double algorithm_gbps = 0;
  double bus_gbps = 0;
  bool reduces = false;
  bool rooted = false;
  bool unchecked_in_place = false;  ///< As with all-to-all and send/receive.
  bool wrong = false;
};

struct Rank {
  std::string host;
  int device = 0;
  std::string gpu;
};

struct Table {
  std::string op;  ///< As named in the text, if it is.
  std::map<int, Rank> ranks;
  bool split = false;
  bool in_milliseconds = false;
  std::optional<bool> has_root;
  std::vector<Row> rows;
  std::optional<double> average;
};

std::string op_named_in(std::string_view line) {
  const std::size_t end = line.find("_perf");
  if (end == std::string_view::npos) return {};
  const std::size_t start = line.find_last_not_of("abcdefghijklmnopqrstuvwxyz_", end) + 1;
  const std::string_view name = line.substr(start, end - start);
  if (name == "alltoall") return "all_to_all";
  if (name == "sendrecv") return "send_recv";
  constexpr auto others = spell("all_reduce", "all_gather", "reduce_scatter", "broadcast", "reduce",
                                "gather", "scatter", "hypercube", "alltoallv");
  return std::string(std::ranges::count(others, name) > 0 ? name : "");
}

bool is_type(std::string_view word) {
  constexpr auto starts =
      spell("float", "double", "half", "int", "uint", "bf", "f8e", "fp", "char");
  return std::ranges::any_of(starts, [&](std::string_view each) { return word.starts_with(each); });
}

/// From the size on. Whatever a launcher put before it is dropped, and so is a line of NCCL's that
/// broke into the row.
Words row_words(std::string_view line) {
  Words words = words_in(line);
  const auto type = std::ranges::find_if(words, is_type);
  if (type == words.end() || type - words.begin() < 2 || !leading_number(type[-1]) ||
      !leading_number(type[-2])) {
    return {};
  }
  return {type - 2,
          std::find_if(type, words.end(), [](const std::string& word) { return has(word, ":"); })};
}

std::optional<Row> row_of(const Words& words, const Table& table) {
  if (words.size() < 6) return {};
  Row row{.bytes = leading_number(words[0]).value_or(0)};
  std::size_t next = 3;
  if (words[next].front() >= 'a') row.reduces = words[next++] != "none";
  const std::size_t left = words.size() - next;
  if (words[next] == "-1" ||
      (table.has_root.value_or(left % 4 == 1) && left != 8 && !has(words[next], "."))) {
    row.rooted = words[next++] != "-1";
  }
  if (words.size() >= next + 8 && !leading_number(words[next])) next += 4;  // Only in place.
  if (words.size() < next + 3) return {};
  const auto time = leading_number(words[next]);
  const auto algorithm = leading_number(words[next + 1]);
  const auto bus = leading_number(words[next + 2]);
  if (!time || !algorithm || !bus || *time <= 0) return {};
  row.microseconds = *time * (table.in_milliseconds ? 1000 : 1);
  row.algorithm_gbps = *algorithm;
  row.bus_gbps = *bus;
  if (words.size() >= next + 8) {
    row.unchecked_in_place = words[next + 3] != "N/A" && words[next + 7] == "N/A";
    row.wrong = leading_number(words[next + 3]).value_or(0) >= 1;
  }
  return row;
}

/// "#  Rank  0 Group  0 Pid 1000 on node0 device  0 [0x01] NVIDIA GeForce RTX 4090"
void read_rank(std::string_view line, Table& table) {
  const std::optional<int> rank = leading_index(after(line, "Rank "), 100'000);
  const std::optional<int> device = leading_index(after(line, " device "));
  const std::string_view host = after(line, " on ");
  if (!rank || !device || host.empty()) return;
  table.split = table.split || leading_index(after(line, "Group ")).value_or(0) > 0;
  table.ranks[*rank] = {std::string(host.substr(0, host.find(' '))), *device,
                        std::string(after(after(line, " device "), "]"))};
}

std::vector<Table> tables_in(Lines lines) {
  std::vector<Table> tables(1);
  const auto heading = [&]() -> Table& {
    return tables.back().rows.empty() ? tables.back() : tables.emplace_back();
  };
  Words broken;
  for (const std::string_view line : lines) {
    if (has(line, "Avg bus bandwidth")) {
      tables.back().average = leading_number(after(after(line, "bandwidth"), ":"));
    } else if (has(line, "_perf") && !has(line, "concluded") && !op_named_in(line).empty()) {
      heading().op = op_named_in(line);
    } else if (has(line, "Rank ") && has(line, " device ")) {
      read_rank(line, heading());
    } else if (has(line, "algbw") && has(line, "busbw")) {
      heading().has_root = has(line, "root");
      heading().in_milliseconds = has(line, " bytes ") && has(line, " res");
    } else {
      Words words = row_words(line);
      if (words.empty() && !broken.empty() && leading_number(line) && !has(line, "NCCL")) {
        words = std::exchange(broken, {});
        for (std::string& word : words_in(line)) words.push_back(std::move(word));
      }
      if (const std::optional<Row> row = row_of(words, tables.back())) {
        tables.back().rows.push_back(*row);
        broken.clear();
      } else if (!words.empty()) {
        broken = std::move(words);
      }
    }
  }
  std::erase_if(tables, [](const Table& table) { return table.rows.empty(); });
  return tables;
}

/// The bus bandwidth over the algorithm's: 2 (n - 1) / n, (n - 1) / n or 1. Zero if too coarse.
double bus_factor(const Table& table) {
  const Row& best = *std::ranges::max_element(table.rows, {}, &Row::bus_gbps);
  if (best.bus_gbps < 0.1 || best.bytes == 0) return 0;
  return best.bus_gbps / (best.bytes / best.microseconds / 1e3);
}

/// Before 2.16 a table does not name its collective, but its columns give it away.
std::string op_of(const Table& table) {
  if (!table.op.empty()) return table.op;
  const Row& row = table.rows.back();
  const double factor = bus_factor(table);
  const bool shares = factor > 0 && factor < 0.985;
  if (row.rooted && factor < 1.1) {
    if (row.reduces) return "reduce";
    return shares ? "gather" : "broadcast";
  }
  if (row.unchecked_in_place) return row.reduces && !shares ? "send_recv" : "all_to_all";
  if (!row.reduces) return "all_gather";
  // On many ranks its factor is all but 1, and an all-reduce's all but 2.
  const bool many = table.ranks.size() > 2 && factor > 0 && factor < 1.1;
  return shares || many ? "reduce_scatter" : "all_reduce";
}

struct Layout {
  int gpus_per_node = 0;  ///< Zero where it is not known.
  int nodes = 1;
  std::vector<std::string> hosts;
};

Layout layout_of(const Table& table, const std::string& op, Excerpt& excerpt) {
  Layout layout;
  if (table.ranks.empty()) {
    const double factor = bus_factor(table) / (op == "all_reduce" ? 2 : 1);
    const double ranks = factor > 0.4 && factor < 0.9 ? std::round(1 / (1 - factor)) : 0;
    if (ranks >= 2 && ranks <= 8) {
      layout.gpus_per_node = static_cast<int>(ranks);
      excerpt.warnings.push_back(fmt::format(
          "it lists no GPUs; its bandwidths imply {}, which are taken to be in one node", ranks));
    }
    return layout;
  }
  int devices = 0;
  for (const auto& [index, rank] : table.ranks) {
    if (layout.hosts.empty() || layout.hosts.back() != rank.host) layout.hosts.push_back(rank.host);
    devices = std::max(devices, rank.device + 1);
  }
  std::vector<std::string> distinct = layout.hosts;
  std::ranges::sort(distinct);
  distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
  if (distinct.size() < layout.hosts.size()) layout.hosts = std::move(distinct);

  const int ranks = table.ranks.rbegin()->first + 1;
  const bool whole = ranks == std::ssize(table.ranks);  // People cut long lists short.
  const int per_node = whole ? ranks / static_cast<int>(layout.hosts.size()) : devices;
  if (ranks % per_node == 0 && per_node <= most_gpus &&
      (!whole || ranks / per_node == std::ssize(layout.hosts))) {
    layout.gpus_per_node = per_node;
    layout.nodes = ranks / per_node;
  }
  return layout;
}

Node::Map add_table(const Table& table, Excerpt& excerpt) {
  const std::string op = op_of(table);
  Layout layout = layout_of(table, op, excerpt);
  const Row& largest = *std::ranges::max_element(table.rows, {}, &Row::bytes);
  Node::Map facts{{"op", op},
                  {"rows", static_cast<int>(table.rows.size())},
                  {"largest_bytes", largest.bytes},
                  {"largest_time_us", largest.microseconds},
                  {"peak_busbw_gbps", std::ranges::max(table.rows, {}, &Row::bus_gbps).bus_gbps}};
  if (table.average) facts.emplace_back("avg_busbw_gbps", *table.average);
  Cluster& cluster = excerpt.cluster;
  if (layout.gpus_per_node > 0) {
    facts.emplace_back("gpus", layout.gpus_per_node * layout.nodes);
    facts.emplace_back("nodes", layout.nodes);
    if (layout.nodes > *cluster.nodes) cluster.nodes = layout.nodes;
    if (layout.gpus_per_node > cluster.gpus_per_node.value_or(0)) {
      cluster.gpus_per_node = layout.gpus_per_node;
      excerpt.gpu_names.clear();
      for (const auto& [index, rank] : table.ranks) {
        if (rank.host == layout.hosts.front() && !rank.gpu.empty())
          excerpt.gpu_names.push_back(rank.gpu);
      }
    }
    if (layout.hosts.size() > excerpt.hosts.size()) excerpt.hosts = std::move(layout.hosts);
  }

  std::string unused;
  if (std::ranges::count(names<CollectiveOp>, op) == 0) unused = "stepsim does not simulate it";
  if (table.split) unused = "it ran in several groups at once";
  if (!table.ranks.empty() && layout.gpus_per_node == 0) unused = "its nodes differ in their GPUs";
  if (table.ranks.size() == 1 && layout.gpus_per_node == 1) unused = "it ran on one GPU";
  if (std::ranges::any_of(table.rows, &Row::wrong)) unused = "it gave wrong results";
  if (!unused.empty()) {
    excerpt.warnings.push_back(fmt::format("the times of {} are not used, as {}", op, unused));
    return facts;
  }
  for (const Row& row : table.rows) {
    if (row.bytes < 1) continue;
    excerpt.readings.push_back({.probe = Probe::collective,
                                .variant = op,
                                .nodes = layout.nodes,
                                .gpus = first_gpus(layout.gpus_per_node),
                                .bytes = Bytes{row.bytes},
                                .time = Seconds{row.microseconds / 1e6}});
  }
  return facts;
}

/// From the lines of NCCL_DEBUG=INFO, and the command line.
void read_transport(Lines lines, Excerpt& excerpt) {
  Network& network = excerpt.guessed.network;
  const bool several = *excerpt.cluster.nodes > 1;
  for (const std::string_view line : lines) {
    if (has(line, "NCCL_P2P_DISABLE=1") || has(line, "NCCL_P2P_DISABLE set by environment to 1")) {
      excerpt.cluster.p2p = false;
      excerpt.cluster.nvlink = Nvlink{};  // The variable turns that off too.
    }
    if (!several) continue;
    if (has(line, "NET/Socket : Using") || has(line, "Using network Socket")) {
      excerpt.cluster.network.kind = NetworkKind::ethernet;
    } else if (has(line, "NET/IB : Using")) {
      network.kind = has(after(line, "Using"), "/IB") ? NetworkKind::infiniband : NetworkKind::roce;
    } else if (has(line, "NET/OFI") && has(lower_case(line), "provider is efa")) {
      network.kind = NetworkKind::efa;
    }
    if (has(line, "/GDRDMA")) network.gpudirect = true;
  }
  if (excerpt.cluster.network.kind.stated()) network = {};
}

}  // namespace

void read_nccl_tests(Lines lines, Excerpts& found) {
  const std::vector<Table> tables = tables_in(lines);
  if (tables.empty()) return;
  Excerpt excerpt{.kind = "nccl-tests"};
  Node::List all;
  all.reserve(tables.size());
  for (const Table& table : tables) all.emplace_back(add_table(table, excerpt));
  for (const auto& fact : *all.front().map()) {
    if (all.size() == 1 || fact.first == "gpus" || fact.first == "nodes")
      excerpt.facts.push_back(fact);
  }
  excerpt.facts.emplace_back("tables", std::move(all));
  read_transport(lines, excerpt);
  found.push_back(std::move(excerpt));
}

}  // namespace stepsim::formats::logs
