// iperf3, from the client or the server, as text or with --json. Its text is also iperf 2's.

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "formats/logs/readers.hpp"

namespace stepsim::formats::logs {
namespace {

/// In Gbit/s.
struct Rates {
  std::optional<double> sender;
  std::optional<double> receiver;
  std::optional<double> retransmits;
  std::vector<double> intervals;
};

struct Run {
  std::set<int> streams;
  int stated_streams = 0;
  Rates each;  ///< Of the one stream, or of the last.
  Rates sum;
  bool udp = false;
  bool loopback = false;
};

double gigabits_in(std::string_view unit) {
  const std::size_t prefix = std::string_view("KMGT").find(unit.front());
  const double power = prefix == std::string_view::npos ? 0 : static_cast<double>(prefix + 1);
  return (has(unit, "Bytes") ? 8 * std::pow(1024, power) : std::pow(1000, power)) / 1e9;
}

/// "[  5]   0.00-10.00  sec  42.8 GBytes  36.7 Gbits/sec  3148   sender"
void read_rate(std::string_view line, Run& run) {
  const Words words = words_in(after(line, " sec "));
  if (words.size() < 4 || !words[3].ends_with("/sec") || has(line, "omitted")) return;
  const std::optional<double> figure = leading_number(words[2]);
  if (!figure) return;
  const double rate = std::round(*figure * gigabits_in(words[3]) * 1e9) / 1e9;
  if (has(line, "[RX-C]") || has(line, "[TX-S]")) return;  // With --bidir, one direction will do.
  const bool is_sum = has(line, "[SUM]");
  if (!is_sum) run.streams.insert(leading_index(after(line, "["), 100'000).value_or(0));
  run.udp = run.udp || has(line, "%)");
  Rates& rates = is_sum ? run.sum : run.each;
  if (has(line, "sender")) {
    rates.sender = rate;
    if (words.size() > 5) rates.retransmits = leading_number(words[4]);
  } else if (has(line, "receiver")) {
    rates.receiver = rate;
  } else {
    rates.intervals.push_back(rate);
  }
}

void add_run(const Run& run, Excerpts& found) {
  const int streams = std::max({static_cast<int>(run.streams.size()), run.stated_streams, 1});
  const bool summed = run.sum.sender || run.sum.receiver || !run.sum.intervals.empty();
  const Rates& rates = summed ? run.sum : run.each;
  double mean = 0;
  double square = 0;
  for (const double rate : rates.intervals) {
    mean += rate / static_cast<double>(rates.intervals.size());
    square += rate * rate / static_cast<double>(rates.intervals.size());
  }
  // A server reports zero for the end that it cannot see.
  double gigabits = rates.receiver.value_or(0);
  if (gigabits <= 0) gigabits = rates.sender.value_or(0);
  if (gigabits <= 0) gigabits = mean;
  if (gigabits < 1e-6 || gigabits > 1e5) return;

  Excerpt excerpt{.kind = "iperf3", .facts = {{"streams", streams}}};
  if (rates.sender) excerpt.facts.emplace_back("sender_gbit_per_s", *rates.sender);
  if (rates.receiver) excerpt.facts.emplace_back("receiver_gbit_per_s", *rates.receiver);
  if (rates.retransmits) excerpt.facts.emplace_back("retransmits", *rates.retransmits);
  if (run.udp) {
    excerpt.warnings.emplace_back("UDP runs at the rate that it is told to, so it is not used");
  } else if (run.loopback) {
    excerpt.warnings.emplace_back("it ran within one machine, so it says nothing of the network");
  } else {
    excerpt.readings.push_back(
        {.probe = Probe::tcp,
         .variant = "stream",
         .node = 1,
         .nodes = 2,
         .threads = streams,
         .bytes = Bytes{gigabits * 1e9 / 8 * (summed ? 1 : streams)},
         .time = Seconds{1},
         .spread = mean > 0 ? std::sqrt(std::max(square - mean * mean, 0.0)) / mean : 0});
  }
  found.push_back(std::move(excerpt));
}

}  // namespace

void read_iperf(Lines lines, Excerpts& found) {
  Run run;
  // Its JSON repeats keys, which no strict parser takes, but has each on a line of its own.
  std::optional<double>* awaited = nullptr;
  for (const std::string_view line : lines) {
    const auto value = [&] { return leading_number(after(line, ":")); };
    if (has(line, "Connecting to host") || has(line, "Accepted connection") ||
        has(line, "Client connecting to") || line.starts_with("\"connecting_to\"")) {
      add_run(std::exchange(run, {}), found);
      awaited = nullptr;
    }
    if (has(line, "connected to 127.") || has(line, "connected to ::1 ") ||
        (line.starts_with("\"host\"") && (has(line, "\"127.") || has(line, "localhost")))) {
      run.loopback = true;
    } else if (has(line, "/sec") && has(line, "]")) {
      read_rate(line, run);
    } else if (line.starts_with("\"protocol\"")) {
      run.udp = has(line, "UDP");
    } else if (line.starts_with("\"num_streams\"")) {
      run.stated_streams = leading_index(after(line, ":"), 100'000).value_or(1);
    } else if (line.starts_with("\"sum_sent\"") || line.starts_with("\"sum_received\"")) {
      awaited = has(line, "sent") ? &run.sum.sender : &run.sum.receiver;
    } else if (awaited != nullptr && line.starts_with("\"bits_per_second\"")) {
      *std::exchange(awaited, nullptr) = value().value_or(0) / 1e9;
    } else if (run.sum.sender && !run.sum.retransmits && line.starts_with("\"retransmits\"")) {
      run.sum.retransmits = value();
    }
  }
  add_run(run, found);
}

}  // namespace stepsim::formats::logs
