// NVIDIA's nvbandwidth, as text and with --json.

#include <algorithm>
#include <map>
#include <utility>

#include "core/words.hpp"
#include "formats/json.hpp"
#include "formats/logs/readers.hpp"

namespace stepsim::formats::logs {
namespace {

struct Test {
  std::string name;
  std::string description;
  std::map<std::pair<int, int>, double> cells;  ///< GB/s, by row and column.
};

/// Where the lines that name a test were cut, its description tells the plainest three.
std::string name_of(const Test& test) {
  if (!test.name.empty()) return test.name;
  const std::string& text = test.description;
  if (has(text, "CE CPU(row) -> GPU")) return "host_to_device_memcpy_ce";
  if (has(text, "CE CPU(row) <- GPU")) return "device_to_host_memcpy_ce";
  if (has(text, "CE GPU(row) -> GPU")) return "device_to_device_memcpy_read_ce";
  return has(text, "CE GPU(row) <- GPU") ? "device_to_device_memcpy_write_ce" : text;
}

void add_readings(const std::string& name, const Test& test, Excerpt& excerpt) {
  const auto add = [&](Probe probe, const char* variant, std::vector<int> gpus, double gbps) {
    constexpr Bytes buffer = 512 * mib;  // Large enough in any version for latency not to count.
    excerpt.readings.push_back({.probe = probe,
                                .variant = variant,
                                .gpus = std::move(gpus),
                                .bytes = buffer,
                                .time = buffer / (gbps * gigabyte_per_second)});
  };
  const bool to_host = has(name, "_to_host_");
  const Probe direction = to_host ? Probe::device_to_host : Probe::host_to_device;
  if (name == "host_to_all_memcpy_ce" || name == "all_to_host_memcpy_ce") {
    std::vector<int> gpus;
    double slowest = test.cells.begin()->second;
    for (const auto& [place, gbps] : test.cells) {
      if (place.first == test.cells.begin()->first.first) gpus.push_back(place.second);
      slowest = std::min(slowest, gbps);
    }
    add(direction, "pinned", std::move(gpus), slowest);
  }
  for (const auto& [place, gbps] : test.cells) {
    if (name == "host_to_device_memcpy_ce" || name == "device_to_host_memcpy_ce")
      add(direction, "pinned", {place.second}, gbps);
    if (name.starts_with("device_to_device_memcpy") && name.ends_with("_ce") &&
        place.first != place.second) {
      add(Probe::peer_copy, "one-way", {place.first, place.second}, gbps);
    }
  }
}

void add_excerpt(const std::vector<Test>& tests, std::vector<std::string> names, Excerpts& found) {
  Excerpt excerpt{.kind = "nvbandwidth", .gpu_names = std::move(names)};
  int gpus = static_cast<int>(excerpt.gpu_names.size());
  std::map<std::string, Node> facts;
  for (const Test& test : tests) {
    if (test.cells.empty()) continue;
    const std::string name = name_of(test);
    const bool with_host = has(name, "host");
    std::map<std::string, Node> cells;
    for (const auto& [place, gbps] : test.cells) {
      gpus = std::max(gpus, place.second + 1);
      cells.try_emplace(
          with_host ? std::to_string(place.second) : pair_name(place.first, place.second), gbps);
    }
    std::string fact = name;
    for (const char* plain : {"host_to_device", "device_to_host", "device_to_device"}) {
      if (has(name, std::string(plain) + "_memcpy") && name.ends_with("_ce")) fact = plain;
    }
    facts.try_emplace(fact + "_gbps", Node::Map(cells.begin(), cells.end()));
    add_readings(name, test, excerpt);
    // It waives the tests between GPUs that have no P2P.
    if (name.starts_with("device_to_device") && gpus > 1 &&
        std::ssize(test.cells) == std::ptrdiff_t{gpus} * (gpus - 1)) {
      excerpt.guessed.p2p = true;
    }
  }
  if (gpus == 0 || gpus > most_gpus) return;
  facts.insert_or_assign("gpus", gpus);
  if (!excerpt.gpu_names.empty()) facts.insert_or_assign("name", excerpt.gpu_names.front());
  excerpt.facts.assign(facts.begin(), facts.end());
  excerpt.cluster.gpus_per_node = gpus;
  found.push_back(std::move(excerpt));
}

/// "0: NVIDIA L4 (00000000:31:00)"
std::string device_name(std::string_view entry) {
  const std::string_view name = after(entry, ":");
  return std::string(trimmed(name.substr(0, name.find('('))));
}

void add_cell(Test& test, int row, int column, std::optional<double> gbps) {
  if (gbps && *gbps > 0 && row < most_gpus && column < most_gpus) test.cells[{row, column}] = *gbps;
}

std::span<const Node> list_at(const Node* node) {
  return node && node->list() ? std::span<const Node>(*node->list()) : std::span<const Node>{};
}

std::string text_at(const Node* node) { return node && node->text() ? *node->text() : ""; }

}  // namespace

void read_nvbandwidth(Lines lines, Excerpts& found) {
  std::vector<Test> tests;
  std::vector<std::string> names;
  std::string running;
  bool started = false;
  bool in_matrix = false;
  bool past_header = false;
  for (const std::string_view line : lines) {
    if (line.starts_with("nvbandwidth Version") || line.starts_with("CUDA Runtime Version")) {
      started = true;
    } else if (started && line.starts_with("Device ") &&
               leading_index(line.substr(7)) == std::ssize(names)) {
      names.push_back(device_name(line));
    } else if (line.starts_with("Running ") && line.ends_with('.') && has(line, "_")) {
      running = line.substr(8, line.size() - 9);
    } else if (line.starts_with("memcpy ") && has(line, "(GB/s)")) {
      tests.push_back({std::exchange(running, {}), std::string(line), {}});
      in_matrix = true;
      past_header = false;
    } else if (line.starts_with("SUM ") && in_matrix) {
      tests.back().name = words_in(line).at(1);
      in_matrix = false;
    } else if (in_matrix && std::exchange(past_header, true)) {
      const Words words = words_in(line);
      const std::optional<int> row = leading_index(line);
      in_matrix = row.has_value();
      for (int column = 0; row && column + 1 < std::ssize(words); ++column)
        add_cell(tests.back(), *row, column, leading_number(words[column + 1]));
    }
  }
  if (!tests.empty()) add_excerpt(tests, std::move(names), found);
}

void read_nvbandwidth_json(std::string_view text, const Place& place, Excerpts& found) {
  const std::size_t key = text.find("\"nvbandwidth\"");
  const std::size_t start = key == std::string_view::npos ? key : text.find('{', key);
  if (start == std::string_view::npos) return;
  std::size_t end = start;
  for (int depth = 0; end < text.size();) {
    const char letter = text[end++];
    depth += (letter == '{') - (letter == '}');
    if (depth == 0) break;
  }
  const Node report = parse_json(text.substr(start, end - start), place);

  std::vector<std::string> names;
  for (const Node& device : list_at(report.find("GPU Device list")))
    names.push_back(device_name(text_at(&device)));
  std::vector<Test> tests;
  for (const Node& testcase : list_at(report.find("testcases"))) {
    Test test{text_at(testcase.find("name")), text_at(testcase.find("bandwidth_description")), {}};
    if (has(test.name, "latency")) continue;
    int row = 0;
    for (const Node& cells : list_at(testcase.find("bandwidth_matrix"))) {
      int column = 0;
      for (const Node& cell : list_at(&cells))
        add_cell(test, row, column++,
                 leading_number(cell.text() ? *cell.text() : cell.description()));
      ++row;
    }
    tests.push_back(std::move(test));
  }
  const std::size_t before = found.size();
  add_excerpt(tests, std::move(names), found);
  if (found.size() > before) found.back().kind = "nvbandwidth --json";
}

}  // namespace stepsim::formats::logs
