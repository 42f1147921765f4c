#include "calibrate/sweep/sampling.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "calibrate/sweep/statistics.hpp"
#include "core/words.hpp"

namespace stepsim::calibrate {
namespace {

constexpr std::size_t most_samples = 40;

/// Its GPUs work at once, but have nothing to do with each other.
bool is_per_gpu(Probe probe) {
  return probe == Probe::matmul || probe == Probe::gpu_memory || probe == Probe::elementwise ||
         probe == Probe::gpu_adam || probe == Probe::launch;
}

int calls_in(Seconds length, Seconds call) {
  return static_cast<int>(std::clamp(std::ceil(length / call), 1.0, 1e6));
}

class Sampler {
 public:
  Sampler(Bench& bench, const Piece& piece, const std::vector<int>& nodes,
          const std::string& group_id)
      : bench_(bench), piece_(piece) {
    Message request = request_for(piece.work);
    if (piece.beside) request.add(request_for(*piece.beside)).set("overlapped", 1);
    if (piece.work.probe == Probe::tcp) {
      orders_.push_back({0, request.set("peer", piece.work.node)});
      return;
    }
    for (const int node : nodes) {
      if (!group_id.empty()) {
        request.set("id", group_id).set("nodes", piece.work.nodes);
        request.set("node", static_cast<int>(orders_.size()));
      }
      orders_.push_back({node, request});
    }
  }

  Sampled run(Patience patience) && {
    if (!call(1, patience.first_call)) return std::move(result_);
    if (piece_.heating > Seconds{0} && !heat()) return std::move(result_);

    const Seconds start = bench_.now();
    const Seconds length = std::clamp(patience.allowance / 10, Seconds{1e-3}, Seconds{0.1});
    std::vector<double> slowest;
    std::vector<std::vector<double>> series(latest_.size());
    bool settled = false;  // The warm-up may have been far slower than the work is.
    while (slowest.size() < most_samples && !is_stable(slowest)) {
      const std::size_t enough = call_ > length ? 2 : 3;
      const Seconds next = std::max(call_, length);
      if (slowest.size() >= enough && bench_.now() + next - start > patience.allowance) break;
      // The product beside a collective is timed in whole calls, so it needs many.
      const int calls = calls_in(piece_.beside ? std::max(length, Seconds{0.1}) : length, call_);
      if (!call(calls, limit_for(calls))) return std::move(result_);
      if (!std::exchange(settled, true) && calls * call_ < length / 2) continue;
      slowest.push_back(call_.value());
      for (std::size_t index = 0; index < series.size(); ++index) {
        series[index].push_back(latest_.at(index).time.value());
      }
    }
    for (std::size_t index = 0; index < series.size(); ++index) {
      latest_[index].time = Seconds{median_of(series[index])};
      latest_[index].spread = spread_of(series[index]);
    }
    result_.readings = std::move(latest_);
    return std::move(result_);
  }

 private:
  [[nodiscard]] Seconds limit_for(int calls) const { return Seconds{10} + 10.0 * calls * call_; }

  /// The nodes look at their GPUs halfway through.
  bool heat() {
    if (!call(1, limit_for(1))) return false;
    const int calls = calls_in(piece_.heating, call_);
    for (Order& order : orders_) order.request.set("watch_after", piece_.heating.value() / 2);
    const bool done = call(calls, limit_for(calls));
    for (Order& order : orders_) order.request.erase("watch_after");
    return done;
  }

  bool call(int repeats, Seconds limit) {
    for (Order& order : orders_) order.request.set("repeats", repeats);
    const Seconds start = bench_.now();
    const std::vector<Message> answers = bench_.ask(orders_, limit);
    latest_.clear();
    for (std::size_t index = 0; index < orders_.size(); ++index) {
      const int node = orders_[index].node;
      const Message& answer = answers.at(index);
      for (const std::string& warning : split(answer.text("warnings"), "|")) {
        result_.warnings.emplace_back(node, warning);
      }
      const std::string status = answer.text("status");
      if (status == "done" && take(node, answer)) continue;
      // When one node of a group fails, the others hang.
      if (result_.fault && status == "hung") continue;
      result_.fault = {node, status, answer.text("reason"), bench_.now() - start};
      if (status == "done") result_.fault = {node, "failed", "its answer holds no time", {}};
    }
    if (result_.fault) return false;
    call_ = Seconds{0};
    for (const Reading& reading : latest_) {
      if (reading.probe == piece_.work.probe) call_ = std::max(call_, reading.time);
    }
    return true;
  }

  bool take(int node, const Message& answer) {
    const std::vector<double> times = answer.numbers("times");
    const auto usable = [](const std::vector<double>& values) {
      return !values.empty() && *std::ranges::min_element(values) > 0;
    };
    if (!usable(times)) return false;
    const Seconds longest{*std::ranges::max_element(times)};

    if (is_per_gpu(piece_.work.probe)) return take_each(piece_.work, node, times);
    if (!piece_.together.empty() && !latest_.empty()) {
      latest_.front().time = std::max(latest_.front().time, longest);
      return true;
    }
    Reading& reading = latest_.emplace_back(piece_.work);
    if (piece_.together.empty()) reading.node = node;
    reading.time = longest;
    if (!piece_.beside || !piece_.together.empty()) return true;
    return usable(answer.numbers("beside")) &&
           take_each(*piece_.beside, node, answer.numbers("beside"));
  }

  bool take_each(Reading reading, int node, const std::vector<double>& times) {
    if (times.size() != piece_.work.gpus.size()) return false;
    reading.node = node;
    for (std::size_t index = 0; index < times.size(); ++index) {
      reading.gpus = {piece_.work.gpus[index]};
      reading.time = Seconds{times[index]};
      latest_.push_back(reading);
    }
    return true;
  }

  Bench& bench_;
  const Piece& piece_;
  std::vector<Order> orders_;
  std::vector<Reading> latest_;  ///< Of the last sample alone.
  Seconds call_;                 ///< The longest of them.
  Sampled result_;
};

}  // namespace

Sampled sample(Bench& bench, const Piece& piece, const std::vector<int>& nodes,
               const std::string& group_id, Patience patience) {
  return Sampler(bench, piece, nodes, group_id).run(patience);
}

}  // namespace stepsim::calibrate
