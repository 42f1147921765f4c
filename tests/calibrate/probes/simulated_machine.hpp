#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <random>

#include "calibrate/sweep/sweep.hpp"

namespace stepsim::calibrate {

/// Nodes whose every piece of work takes latency + size / rate, with noise, on a clock of their
/// own.
class SimulatedMachine : public Bench {
 public:
  int node_count = 1;
  int gpus = 8;
  int capability = 80;
  double free_memory = 39e9;
  double flops = 250e12;  ///< In 16 bits; tf32 has half of it, and fp32 a sixteenth.
  double memory_rate = 1.3e12;
  double host_link = 24e9;
  double bus_rate = 200e9;
  double network_rate = 10e9;
  double host_memory_rate = 100e9;
  double disk_rate = 3e9;
  double noise = 0.02;

  /// By how much the work of one GPU of one node is slowed.
  std::function<double(const Order&, int gpu)> slowness = [](const Order&, int) { return 1; };
  std::function<std::optional<Message>(const Order&)> fault = [](const Order&) {
    return std::nullopt;
  };
  std::vector<Order> history;

  [[nodiscard]] int nodes() const override { return node_count; }
  [[nodiscard]] Seconds now() const override { return Seconds{clock_}; }

  [[nodiscard]] double true_time(const Message& request) const {
    const std::string probe = request.text("probe");
    const std::string variant = request.text("variant");
    const double bytes = request.number("bytes");
    if (probe == "matmul") {
      const double share = variant == "fp32" ? 1.0 / 16 : variant == "tf32" ? 0.5 : 1;
      const double rows = request.number("rows");
      const double columns = request.number("columns");
      const double depth = request.number("depth");
      const double traffic = (share < 1 ? 4 : 2) * (rows * columns + (rows + columns) * depth);
      return 5e-6 + std::max(2 * rows * columns * depth / (flops * share), traffic / memory_rate);
    }
    if (probe == "collective") {
      const double node_total = std::max(1.0, request.number("nodes"));
      const double ranks = static_cast<double>(request.numbers("gpus").size()) * node_total;
      const double factor = variant == "all_reduce"                            ? 2 - 2 / ranks
                            : variant == "broadcast" || variant == "send_recv" ? 1
                                                                               : 1 - 1 / ranks;
      return 20e-6 + factor * bytes / (node_total > 1 ? network_rate : bus_rate);
    }
    if (probe == "launch") return 3e-6;
    if (probe == "tcp") return 30e-6 + bytes / network_rate;
    if (probe == "disk") return bytes / disk_rate;
    if (probe == "peer-copy") return bytes / bus_rate;
    if (probe == "host-to-device" || probe == "device-to-host") return 5e-6 + bytes / host_link;
    if (probe == "host-memory" || probe == "cpu-adam") {
      return bytes / std::min(host_memory_rate, 10e9 * request.number("threads"));
    }
    return bytes / memory_rate;
  }

  std::vector<Message> ask(const std::vector<Order>& orders, Seconds limit) override {
    const Message& request = orders.at(0).request;
    const std::string work = Message(request).erase("repeats").erase("watch_after").line();
    const bool cold = work != last_work_;
    last_work_ = work;
    double taken = 0;
    std::vector<Message> answers;
    answers.reserve(orders.size());
    for (const Order& order : orders) {
      history.push_back(order);
      const Message& answer = answers.emplace_back(fault(order).value_or(answer_to(order, cold)));
      for (const double time : answer.numbers("times")) {
        taken = std::max(taken, time * request.number("repeats"));
      }
      if (answer.text("status") == "hung") taken = limit.value();
    }
    clock_ += taken + start_up(request) + (cold ? 0.01 : 0.0003);
    return answers;
  }

  void measure(Profile& profile, const SweepOptions& options) {
    std::vector<Inventory> inventories;
    for (const Message& node : describe_nodes(*this)) inventories.push_back(inventory_of(node));
    sweep(*this, inventories, options, profile);
  }

  Profile measure(Depth depth = Depth::full) {
    Profile profile;
    measure(profile, {.depth = depth});
    return profile;
  }

 private:
  /// CUDA and NCCL each take half a second a GPU to start.
  double start_up(const Message& request) {
    if (request.text("probe") == "describe") return 0.5 * gpus;
    const std::string group = request.text("gpus") + request.text("id");
    if (request.text("probe") != "collective" || group == group_) return 0;
    group_ = group;
    return 0.5 * static_cast<double>(request.numbers("gpus").size());
  }

  Message answer_to(const Order& order, bool cold) {
    const Message& request = order.request;
    if (request.text("probe") == "new-group") return probes::done().set("id", clock_);
    if (request.text("probe") == "describe") {
      return probes::done()
          .set("name", "host-" + std::to_string(order.node))
          .set("cores", 64)
          .set("ram", 500e9)
          .set("disk", 1)
          .set("capabilities", std::vector(gpus, capability))
          .set("free", std::vector(gpus, free_memory));
    }
    std::vector<int> working = request.numbers<int>("gpus");
    if (working.empty()) working = {0};
    std::vector<double> times;
    times.reserve(working.size());
    const double luck = 1 + noise * std::normal_distribution<>()(random_);
    for (const int gpu : working) {
      times.push_back(true_time(request) * slowness(order, gpu) * luck + (cold ? 0.005 : 0));
    }
    return probes::done().set("times", times).set("beside", std::vector(times.size(), 1e-3));
  }

  std::mt19937 random_{7};
  double clock_ = 0;
  std::string last_work_;
  std::string group_;
};

}  // namespace stepsim::calibrate
