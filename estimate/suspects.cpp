#include "estimate/suspects.hpp"

#include <fmt/format.h>

#include <cmath>

#include "core/quantity_text.hpp"

namespace stepsim::estimate {
namespace {

using Checks = std::vector<std::string>;

/// One lane of PCIe 1.0, and 100 Mbit/s Ethernet: a link that would have to be slower is not the
/// cause.
constexpr BytesPerSecond slowest_pcie = 0.2 * gigabyte_per_second;
constexpr BytesPerSecond slowest_network = 0.01 * gigabyte_per_second;

void add_links(const Result& predicted, Seconds gap, Checks& checks) {
  if (const auto rate = implied_rate(predicted, Cause::network, gap)) {
    checks.push_back(fmt::format(
        "A network that carries only {} would explain it. Run iperf3 between two nodes, and the "
        "job with NCCL_DEBUG=INFO to see which interface it takes; NET/Socket means no RDMA.",
        bits_text(*rate)));
  }
  if (const auto rate = implied_rate(predicted, Cause::pcie, gap)) {
    checks.push_back(fmt::format(
        "PCIe at only {} would explain it. Read each card's link width in `nvidia-smi -q` during a "
        "step, and check P2P with `nvidia-smi topo -p2p r` and ACS with `lspci -vv`.",
        text_of(*rate)));
  }
  if (const auto rate = implied_rate(predicted, Cause::nvlink, gap)) {
    checks.push_back(fmt::format(
        "GPUs that talk at only {} would explain it. Look for NVLink in `nvidia-smi topo -m`, and "
        "for NCCL_P2P_DISABLE in the environment.",
        text_of(*rate)));
  }
}

Checks of_slow_run(const Result& predicted, Figure figure, double ratio) {
  const auto& [model, cluster, training, data] = predicted.scenario;
  const Seconds gap = predicted.step_time * (ratio - 1);
  const double rank_batch = static_cast<double>(*training.micro_batch) * *training.grad_accum;
  const bool one_process =
      training.strategy == Strategy::dp || training.strategy == Strategy::layer_split;
  const bool host_bound = is_host_bound(predicted);
  Checks checks;
  if (!one_process && is_about(ratio, cluster.gpus())) {
    checks.emplace_back(
        figure == Figure::step_time
            ? "The gap is about the number of GPUs. Check that the batch is really split among "
              "them."
            : "The gap is about the number of GPUs. Check that batches and data are really split "
              "among them; without a distributed sampler, state data.sharded=false.");
  }
  if (training.strategy == Strategy::dp) {
    checks.emplace_back(
        "Under nn.DataParallel, Python threads wait for each other. Time the job under torchrun.");
  }
  if (!host_bound) add_links(predicted, gap, checks);
  if (host_bound || (cluster.gpus() > 1 && !one_process)) {
    checks.emplace_back(
        "The ranks may have too few cores, or share one. Read `taskset -cp PID` of each, the "
        "container's CPU quota and OMP_NUM_THREADS.");
  }
  checks.push_back(fmt::format(
      "{} of loading or other Python for each sample would explain it. Time the loop with the "
      "model left out, and state data.cpu_per_sample or data.host_per_sample.",
      text_of(gap / (one_process ? predicted.global_batch : rank_batch))));
  if (!host_bound) {
    checks.emplace_back(
        "A GPU may be throttled, faulty or shared. Read each one's clock, power and processes in "
        "nvidia-smi during a step; 100% use proves nothing.");
  }
  if (figure != Figure::step_time)
    checks.emplace_back("The time may include start-up, preprocessing, evaluation or saving.");
  return checks;
}

Checks of_fast_run(const Result& predicted, Figure figure, double ratio) {
  const auto& [model, cluster, training, data] = predicted.scenario;
  Checks checks;
  if (figure == Figure::step_time && is_about(1 / ratio, *training.grad_accum)) {
    checks.push_back(fmt::format("The time may be of one pass. A step here has {} of them.",
                                 *training.grad_accum));
  }
  if (data.padding == Padding::fixed) {
    checks.push_back(fmt::format(
        "The texts may be shorter than {} tokens. If batches are padded only to their longest, "
        "state data.padding=longest.",
        *training.seq_len));
  }
  checks.push_back(fmt::format(
      "Check the job against what was assumed: its precision, adapters and links, and a global "
      "batch of {}.",
      count_text(predicted.global_batch)));
  if (figure == Figure::step_time)
    checks.emplace_back("A timer without torch.cuda.synchronize() stops before the GPU does.");
  return checks;
}

Checks of_memory(const Result& predicted, Figure figure, double ratio) {
  Checks checks;
  if (is_about(ratio, predicted.scenario.cluster.gpus()))
    checks.emplace_back("The figure may be the sum over the GPUs. Give the fullest one's.");
  if (figure == Figure::device) {
    checks.emplace_back(
        ratio > 1
            ? "Another process may hold memory. If so, state cluster.gpu_memory_in_use."
            : "`memory` is what nvidia-smi shows. Give max_memory_allocated() as `allocated`.");
  }
  checks.emplace_back(
      "Check the job against what was assumed: its precision, optimizer, checkpointing, attention "
      "and the length of its texts.");
  return checks;
}

}  // namespace

std::optional<BytesPerSecond> implied_rate(const Result& predicted, Cause link, Seconds gap) {
  const BytesPerSecond rate = predicted.traffic[link] / (gap + predicted.breakdown[link]);
  if (rate < (link == Cause::network ? slowest_network : slowest_pcie)) return std::nullopt;
  return rate;
}

bool is_host_bound(const Result& result) {
  return result.gpu_busy < 0.5 * result.step_time &&
         (result.bottleneck == Cause::input || result.bottleneck == Cause::launch ||
          result.bottleneck == Cause::cpu_optimizer);
}

bool is_about(double ratio, double count) {
  return count > 1 && std::abs(std::log(ratio / count)) < 0.25;
}

std::vector<std::string> suspects(const Result& predicted, Figure figure, double ratio) {
  if (is_memory(figure)) return of_memory(predicted, figure, ratio);
  return ratio > 1 ? of_slow_run(predicted, figure, ratio) : of_fast_run(predicted, figure, ratio);
}

}  // namespace stepsim::estimate
