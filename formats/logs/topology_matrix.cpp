// `nvidia-smi topo -m` and `nvidia-smi topo -p2p`.

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "formats/logs/readers.hpp"

namespace stepsim::formats::logs {
namespace {

bool is_gpu(std::string_view word) {
  return word.starts_with("GPU") && leading_index(word.substr(3)) &&
         word.find_first_not_of("0123456789", 3) == std::string_view::npos;
}

bool is_p2p_status(std::string_view cell) {
  constexpr std::array<std::string_view, 7> all{"OK", "CNS", "GNS", "TNS", "NS", "DR", "U"};
  return std::ranges::count(all, cell) > 0;
}

int nvlinks_of(std::string_view cell) {
  return cell.starts_with("NV") ? leading_index(cell.substr(2)).value_or(0) : 0;
}

bool is_cell(std::string_view cell) {
  constexpr std::array<std::string_view, 8> paths{"X",   "SYS", "SOC", "NODE",
                                                  "PHB", "PXB", "PIX", "C2C"};
  return std::ranges::count(paths, cell) > 0 || nvlinks_of(cell) > 0 || is_p2p_status(cell);
}

struct MatrixRow {
  std::string name;
  Words cells;
  Words affinity;  ///< CPUs, then the NUMA node.
};

std::optional<MatrixRow> row_of(std::string_view line) {
  const Words words = words_in(line);
  if (words.size() < 2) return {};
  const auto end = std::find_if_not(words.begin() + 1, words.end(), is_cell);
  if (std::find(words.begin() + 1, end, "X") == end) return {};
  return MatrixRow{words.front(), {words.begin() + 1, end}, {end, words.end()}};
}

struct Matrix {
  Words others;                 ///< The columns after the GPUs'.
  std::vector<MatrixRow> rows;  ///< Of the GPUs, each with a cell for every GPU.
  [[nodiscard]] int gpus() const { return static_cast<int>(rows.size()); }
};

Node links_node(const Matrix& matrix) {
  Node::Map links;
  for (int a = 0; a < matrix.gpus(); ++a) {
    const MatrixRow& row = matrix.rows[a];
    for (int b = a + 1; b < matrix.gpus(); ++b) links.emplace_back(pair_name(a, b), row.cells[b]);
    for (std::size_t i = 0; i < matrix.others.size() && matrix.gpus() + i < row.cells.size(); ++i) {
      links.emplace_back(("GPU" + std::to_string(a)).append("-").append(matrix.others[i]),
                         row.cells[matrix.gpus() + i]);
    }
  }
  return links;
}

/// `command` may hold the line that was typed: -p2p also reports on NVLink (n) and atomics (a).
void add_p2p(const Matrix& matrix, std::string_view command, Excerpt& excerpt) {
  excerpt.kind = "nvidia-smi topo -p2p";
  const std::string_view asked = after(command, "-p2p");
  if (asked.starts_with('n') || asked.starts_with('a')) return;
  std::ptrdiff_t working = 0;
  for (const MatrixRow& row : matrix.rows) working += std::ranges::count(row.cells, "OK");
  const bool all = working == std::ssize(matrix.rows) * (matrix.gpus() - 1);
  excerpt.cluster.p2p = all;
  excerpt.facts.emplace_back("p2p", all);
  if (working > 0 && !all)
    excerpt.warnings.emplace_back("only some pairs of GPUs have P2P, so it is taken to be off");
}

void add_paths(const Matrix& matrix, Excerpt& excerpt) {
  excerpt.kind = "nvidia-smi topo -m";
  const int gpus = matrix.gpus();
  std::vector<std::vector<int>> nvlinks(gpus, std::vector<int>(gpus));
  std::set<std::string> cpu_sets;
  int per_switch = 1;
  int apart = 0;  // GPUs that reach all earlier ones only across NUMA nodes.
  bool hidden = false;
  for (int a = 0; a < gpus; ++a) {
    const MatrixRow& row = matrix.rows[a];
    int on_switch = 1;
    int across = 0;
    for (int b = 0; b < gpus; ++b) {
      const std::string& cell = row.cells[b];
      nvlinks[a][b] = nvlinks_of(cell);
      hidden = hidden || nvlinks[a][b] > 0;
      on_switch += cell == "PIX" || cell == "PXB";
      across += b < a && (cell == "SYS" || cell == "SOC");
    }
    per_switch = std::max(per_switch, on_switch);
    apart += across == a;
    if (!row.affinity.empty() && leading_number(row.affinity[0])) cpu_sets.insert(row.affinity[0]);
  }
  const int numa_nodes = std::max(apart, static_cast<int>(cpu_sets.size()));
  excerpt.facts.emplace_back("nics", static_cast<int>(matrix.others.size()));
  excerpt.facts.emplace_back("numa_nodes", numa_nodes);
  state_nvlink(excerpt, nvlinks);
  // NVLink hides the path over PCIe.
  if (!hidden || !cpu_sets.empty()) state_sockets(excerpt, numa_nodes, gpus);
  if (gpus > 1 && (per_switch > 1 || !hidden)) excerpt.cluster.gpus_per_pcie_switch = per_switch;
}

}  // namespace

void read_topology_matrices(Lines lines, Excerpts& found) {
  for (std::size_t at = 0; at < lines.size(); ++at) {
    if (!lines[at].starts_with("GPU0")) continue;
    Matrix matrix;
    std::size_t end = at;
    for (; end < lines.size() && matrix.gpus() < most_gpus; ++end) {
      std::optional<MatrixRow> row = row_of(lines[end]);
      if (!row || row->name != "GPU" + std::to_string(matrix.gpus())) break;
      matrix.rows.push_back(std::move(*row));
    }
    const auto is_short = [&](const MatrixRow& row) {
      return row.cells.size() < matrix.rows.size();
    };
    if (matrix.rows.empty() || std::ranges::any_of(matrix.rows, is_short)) continue;

    const Words header = at > 0 && has(lines[at - 1], "GPU0") ? words_in(lines[at - 1]) : Words{};
    const std::ptrdiff_t columns = std::ranges::count_if(header, is_gpu);
    for (auto word = header.begin() + columns; word != header.end() && *word != "CPU"; ++word) {
      const bool has_column = matrix.gpus() + matrix.others.size() < matrix.rows[0].cells.size();
      if (has_column && std::ranges::count(matrix.others, *word) == 0 && !is_gpu(*word))
        matrix.others.push_back(*word);
    }
    Excerpt excerpt{.facts = {{"gpus", matrix.gpus()}, {"links", links_node(matrix)}},
                    .lists_every_gpu = columns <= matrix.gpus()};
    excerpt.cluster.gpus_per_node = matrix.gpus();
    if (!excerpt.lists_every_gpu)
      excerpt.warnings.emplace_back("the matrix is cut short, and only its whole rows were read");
    if (matrix.gpus() > 1 && is_p2p_status(matrix.rows[0].cells[1])) {
      add_p2p(matrix, at > 1 ? std::string_view(lines[at - 2]) : "", excerpt);
    } else {
      add_paths(matrix, excerpt);
    }
    found.push_back(std::move(excerpt));
    at = end - 1;
  }
}

}  // namespace stepsim::formats::logs
