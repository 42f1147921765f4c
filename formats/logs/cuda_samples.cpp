// bandwidthTest and p2pBandwidthLatencyTest, of NVIDIA's CUDA samples.

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "core/words.hpp"
#include "formats/logs/readers.hpp"

namespace stepsim::formats::logs {
namespace {

class BandwidthTest {
 public:
  void read(std::string_view line) {
    if (has(line, "[CUDA Bandwidth Test]")) {
      started_ = true;
      gpus_.clear();
    } else if (started_ && line.starts_with("Device ") && leading_index(line.substr(7))) {
      gpus_.push_back(leading_index(line.substr(7)).value_or(0));
      excerpt_.gpu_names.emplace_back(after(line, ":"));
    } else if (has(line, " Bandwidth, ") && has(line, "Device(s)")) {
      direction_ = line.starts_with("Host") ? "H2D" : has(line, "to Host") ? "D2H" : "D2D";
      devices_ = leading_index(after(line, "Bandwidth,")).value_or(1);
    } else if (has(line, "Memory Transfers")) {
      pinned_ = has(line, "PINNED");
    } else if (has(line, "Transfer Size (Bytes)")) {
      in_table_ = !direction_.empty();
      in_mebibytes_ = has(line, "MB/s");
      return;
    } else if (line.starts_with("bandwidthTest-")) {
      direction_ = line.substr(14, 3);
      pinned_ = !has(line, "Paged") && (pinned_ || has(line, "Pinned"));
      in_mebibytes_ = has(line, "MB/s");
      devices_ = leading_index(after(line, "NumDevsUsed =")).value_or(1);
      add(leading_number(after(line, "Size =")), leading_number(after(line, "Bandwidth =")));
    } else if (const Words words = in_table_ ? words_in(line) : Words{}; words.size() == 2) {
      add(leading_number(words[0]), leading_number(words[1]));
      return;
    }
    in_table_ = false;
    if (line.starts_with("Result =") || line.starts_with("nvbandwidth")) started_ = false;
  }

  void finish(Excerpts& found) && {
    if (excerpt_.readings.empty()) return;
    if (!excerpt_.gpu_names.empty()) facts_["name"] = excerpt_.gpu_names.front();
    excerpt_.facts.assign(facts_.begin(), facts_.end());
    found.push_back(std::move(excerpt_));
  }

 private:
  void add(std::optional<double> size, std::optional<double> figure) {
    if (!size || !figure || *size < 1 || *figure <= 0) return;
    // Its "MB" were 2^20 bytes. With several devices it adds up their rates, each measured alone.
    const double gbps = *figure * (in_mebibytes_ ? mib.value() / 1e9 : 1) / std::max(devices_, 1);
    const bool inside = direction_ == "D2D";
    const bool up = direction_ == "H2D";
    const Bytes bytes{(inside ? 2 : 1) * *size};  // It counts both the read and the write.
    Reading reading{.probe = Probe::gpu_memory,
                    .variant = "memcpy",
                    .gpus = {gpus_.empty() ? 0 : gpus_.front()},
                    .bytes = bytes,
                    .time = bytes / (gbps * gigabyte_per_second)};
    std::string name = "device_to_device";
    if (!inside) {
      reading.probe = up ? Probe::host_to_device : Probe::device_to_host;
      reading.variant = pinned_ ? "pinned" : "pageable";
      name = up ? "host_to_device" : "device_to_host";
      facts_["pinned"] = pinned_;
    }
    excerpt_.readings.push_back(std::move(reading));
    facts_["largest_bytes"] = largest_ = std::max(largest_, *size);
    facts_[name + "_gbps"] = gbps;  // Sizes rise, so the last is the largest's.
    if (in_mebibytes_) facts_[name + "_mbps"] = *figure;
  }

  Excerpt excerpt_{.kind = "bandwidthTest"};
  std::map<std::string, Node> facts_;
  std::vector<int> gpus_;
  std::string direction_;
  int devices_ = 1;
  double largest_ = 0;
  bool started_ = false;
  bool pinned_ = true;
  bool in_table_ = false;
  bool in_mebibytes_ = false;
};

using Cells = std::map<std::pair<int, int>, double>;

/// The name of the fact for a matrix under this title, or empty.
std::string matrix_name(std::string_view title) {
  if (has(title, "P2P Connectivity Matrix")) return "connectivity";
  if (!has(title, "P2P=") || !has(title, "Matrix")) return {};
  const char* const state = has(title, "P2P=Enabled") ? "enabled" : "disabled";
  if (has(title, "Latency")) return fmt::format("gpu_latency_{}_us", state);
  return fmt::format("{}directional_{}_gbps", has(title, "Bidirectional") ? "bi" : "uni", state);
}

std::map<std::string, Cells> matrices_in(Lines lines) {
  std::map<std::string, Cells> matrices;
  std::string name;
  for (const std::string& line : lines) {
    if (std::string title = matrix_name(line); !title.empty()) {
      name = std::move(title);
      continue;
    }
    const Words words = name.empty() ? Words{} : words_in(line);
    if (words.empty() || has(words[0], "D\\") || words[0] == "GPU" || words[0] == "DD") continue;
    if (words[0] == "CPU" && name.starts_with("gpu")) {
      name.front() = 'c';
    } else if (const std::optional<int> from = leading_index(words[0])) {
      for (int to = 0; to + 1 < std::ssize(words) && to < most_gpus; ++to) {
        const std::optional<double> cell = leading_number(words[to + 1]);
        if (cell && to != *from) matrices[name][{*from, to}] = *cell;
      }
    } else {
      name.clear();
    }
  }
  return matrices;
}

void add_peer_copies(const std::string& name, const Cells& cells, Excerpt& excerpt) {
  constexpr Bytes buffer{160e6};  // The sample's own. It times latency with 16 bytes.
  for (const auto& [pair, value] : cells) {
    if (value <= 0) continue;
    Reading reading{.probe = Probe::peer_copy,
                    .variant = "one-way",
                    .gpus = {pair.first, pair.second},
                    .bytes = buffer,
                    .time = buffer / (value * gigabyte_per_second)};
    if (name.starts_with("bi")) {  // The figure is the sum of both directions.
      reading.variant = "both-ways";
      reading.time *= 2;
    } else if (name.starts_with("gpu")) {
      reading.bytes = Bytes{16};
      reading.time = value * microsecond;
    }
    excerpt.readings.push_back(std::move(reading));
  }
}

}  // namespace

void read_bandwidth_test(Lines lines, Excerpts& found) {
  BandwidthTest test;
  for (const std::string& line : lines) test.read(line);
  std::move(test).finish(found);
}

void read_p2p_test(Lines lines, Excerpts& found) {
  const std::map<std::string, Cells> matrices = matrices_in(lines);
  Excerpt excerpt{.kind = "p2pBandwidthLatencyTest"};
  std::optional<bool> p2p;
  int gpus = 0;
  for (const std::string_view line : lines) {
    if (line.starts_with("Device: ") && has(line, ", pciBusID") &&
        leading_index(line.substr(8)) == std::ssize(excerpt.gpu_names)) {
      const std::string_view name = after(line, ",");
      excerpt.gpu_names.emplace_back(name.substr(0, name.find(',')));
    }
    if (has(line, "Access Peer Device")) p2p = p2p.value_or(true) && !has(line, "CANNOT");
  }
  for (const auto& [name, cells] : matrices) {
    Node::Map facts;
    for (const auto& [pair, value] : cells) {
      gpus = std::max({gpus, pair.first + 1, pair.second + 1});
      facts.emplace_back(pair_name(pair.first, pair.second), value);
      if (name == "connectivity") p2p = p2p.value_or(true) && value > 0;
    }
    excerpt.facts.emplace_back(name, std::move(facts));
    // Programs enable P2P where they can, and where they cannot the two matrices are alike.
    if (has(name, "enabled") && !name.starts_with("cpu")) add_peer_copies(name, cells, excerpt);
  }
  gpus = std::max(gpus, static_cast<int>(excerpt.gpu_names.size()));
  if (gpus == 0) return;
  excerpt.facts.emplace(excerpt.facts.begin(), "gpus", gpus);
  excerpt.cluster.gpus_per_node = gpus;
  if (p2p) {
    excerpt.cluster.p2p = *p2p;
    excerpt.facts.emplace(excerpt.facts.begin() + 1, "p2p", *p2p);
  }
  found.push_back(std::move(excerpt));
}

}  // namespace stepsim::formats::logs
