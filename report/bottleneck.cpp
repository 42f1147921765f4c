#include "report/bottleneck.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/names.hpp"
#include "core/quantity_text.hpp"
#include "core/words.hpp"
#include "report/phrases.hpp"

namespace stepsim::report {
namespace {

std::string share(const Result& result, Cause cause) {
  return percent_text(result.breakdown[cause] / result.step_time);
}

std::vector<std::string> offloaded(const Offload& offload, bool only_to_disk) {
  std::vector<std::string> what;
  const auto add = [&](const Setting<OffloadTarget>& target, const char* name) {
    if (target == OffloadTarget::nvme || (target == OffloadTarget::cpu && !only_to_disk))
      what.emplace_back(name);
  };
  add(offload.optimizer, "optimizer state");
  add(offload.params, "weights");
  add(offload.activations, "activations");
  return what;
}

std::string what_the_strategy_sends(const Training& training) {
  const std::string_view name = name_of(*training.strategy);
  const char* const when = training.sync_every_pass == true && *training.grad_accum > 1
                               ? "after every accumulation pass"
                               : "once a step";
  switch (*training.strategy) {
    case Strategy::single:
      return "";
    case Strategy::dp:
      return "nn.DataParallel (dp) copies all weights, frozen ones too, from the first GPU to the "
             "others in every pass, and gathers outputs and gradients there; ddp sends only "
             "gradients.";
    case Strategy::layer_split:
      return "With the layers split, activations pass from each GPU to the next.";
    case Strategy::ddp:
    case Strategy::zero0:
      return fmt::format("Under {} the GPUs average all gradients {}.", name, when);
    case Strategy::zero1:
    case Strategy::zero2:
    case Strategy::fsdp_grad_op:
      return fmt::format(
          "Under {} the GPUs average all gradients {}, and hand each other the updated weights.",
          name, when);
    case Strategy::hsdp:
      return "Under hsdp each shard group gathers every layer's weights in every pass, and "
             "gradients cross between the groups.";
    case Strategy::zero3:
    case Strategy::fsdp:
      return fmt::format(
          "Under {} each GPU keeps only a share of the weights, so it fetches the rest in every "
          "pass: "
          "accumulation repeats that traffic, and only a larger micro-batch dilutes it.",
          name);
  }
  return "";
}

std::string what_travels(const Result& result, Cause cause) {
  const Training& training = result.scenario.training;
  const int split = training.tensor_parallel.value_or(1) * training.context_parallel.value_or(1);
  const int stages = training.pipeline_parallel.value_or(1);
  std::vector<std::string> sentences;
  if (result.scenario.cluster.gpus() > split * stages)
    sentences.push_back(what_the_strategy_sends(training));
  if (split * training.expert_parallel.value_or(1) > 1) {
    sentences.emplace_back(
        "GPUs that split a layer exchange activations inside it, in every pass.");
  }
  if (stages > 1) sentences.emplace_back("Pipeline stages pass activations to each other.");
  if (const auto what = offloaded(training.offload, false); !what.empty() && cause == Cause::pcie) {
    sentences.push_back(
        fmt::format("Offloading {} adds copies to and from host memory.", joined(what, " and ")));
  }
  return joined(sentences, " ");
}

std::string link_text(const Result& result, Cause cause, const std::string& link) {
  const Bytes moved = result.traffic[cause];
  const std::string amount =
      moved.value() > 0 ? fmt::format(": each GPU moves {} a step over it", text_of(moved)) : "";
  return fmt::format("{} of the step is spent waiting for {}{}. {}", share(result, cause), link,
                     amount, what_travels(result, cause));
}

std::string network_text(const Result& result) {
  const Network& network = result.scenario.cluster.network;
  if (!network.speed.has_value())
    return link_text(result, Cause::network, "the network between the nodes");
  const int nics = network.nics_per_node.value_or(1);
  return link_text(
      result, Cause::network,
      fmt::format("the network between the nodes ({}{} {}{})",
                  nics > 1 ? fmt::format("{} x ", nics) : "", bits_text(*network.speed),
                  name_of(*network.kind), network.speed.assumed() ? ", assumed" : ""));
}

std::string pcie_text(const Result& result) {
  const Cluster& cluster = result.scenario.cluster;
  const bool through_host =
      *cluster.gpus_per_node > 1 && cluster.p2p == false && cluster.nvlink == Nvlink{};
  return link_text(
      result, Cause::pcie,
      through_host ? "PCIe (through host memory, as these GPUs cannot reach each other directly)"
                   : "PCIe");
}

std::string compute_text(const Result& result) {
  const std::string text =
      fmt::format("The GPU's own work takes {} of the step", share(result, Cause::compute));
  if (result.breakdown[Cause::compute] < 0.9 * result.step_time) return text + '.';
  const bool alone = result.scenario.cluster.gpus() == 1;
  return text + (alone ? ", so only a faster GPU or less work for it would gain much."
                       : ", so faster links or a faster host would gain little.");
}

std::string input_text(const Result& result) {
  const Data& data = result.scenario.data;
  const int workers = data.workers.value_or(0);
  const std::string text =
      fmt::format("{} of the step is spent waiting for input", share(result, Cause::input));
  if (data.host_per_sample->value() > 0 &&
      *data.host_per_sample >= *data.cpu_per_sample / std::max(workers, 1)) {
    return text +
           fmt::format(
               ": the training process itself spends {} of CPU time on each sample. No faster GPU, "
               "link or extra loader worker helps; speed that code up, or move it into the loader.",
               text_of(*data.host_per_sample));
  }
  if (data.cpu_per_sample->value() == 0)
    return text + ", as each batch is put together and copied to the GPU.";
  return text + fmt::format(
                    ": loading a sample takes {} of CPU time, and each rank has {}. More workers "
                    "help while there are free cores.",
                    text_of(*data.cpu_per_sample),
                    workers == 0 ? "no loader workers" : counted(workers, "loader worker"));
}

std::string storage_text(const Result& result) {
  const auto what = offloaded(result.scenario.training.offload, true);
  return fmt::format(
      "{} of the step is spent waiting for the NVMe drives, which hold the {}: each GPU reads and "
      "writes {} a step.",
      share(result, Cause::storage), what.empty() ? "data" : joined(what, " and "),
      text_of(result.traffic[Cause::storage]));
}

std::string cause_text(const Result& result, Cause cause) {
  const std::string part = share(result, cause);
  switch (cause) {
    case Cause::compute:
      return compute_text(result);
    case Cause::launch:
      return part +
             " of the step is spent waiting for Python, which hands the GPU its work more slowly "
             "than the "
             "GPU finishes it. A larger micro-batch costs no more Python time; a faster GPU would "
             "gain little.";
    case Cause::nvlink:
      return link_text(result, cause, "NVLink");
    case Cause::pcie:
      return pcie_text(result);
    case Cause::network:
      return network_text(result);
    case Cause::cpu_optimizer:
      return fmt::format(
          "{} of the step is spent waiting for the CPU, where the offloaded optimizer updates {} "
          "parameters. "
          "That happens once a step, so more accumulation dilutes it.",
          part, count_text(result.model.trainable_parameters));
    case Cause::input:
      return input_text(result);
    case Cause::storage:
      return storage_text(result);
    case Cause::bubble:
      return part + " of the step is spent waiting for GPUs that hold other layers. " +
             (result.scenario.training.strategy == Strategy::layer_split
                  ? "Split layers run one GPU at a time: they add memory, not speed."
                  : "More micro-batches a step (grad_accum) keep the pipeline fuller.");
  }
  return "";
}

Cause longest_wait(const Result& result) {
  ByCause<Seconds> waits = result.breakdown;
  waits[Cause::compute] = {};
  return static_cast<Cause>(std::ranges::max_element(waits.values) - waits.values.begin());
}

}  // namespace

std::string bottleneck_text(const Result& result) {
  std::string text = cause_text(result, result.bottleneck);
  if (result.bottleneck == Cause::compute) {
    const Cause wait = longest_wait(result);
    if (wait != Cause::compute && result.breakdown[wait] >= 0.05 * result.step_time) {
      text += " Another " + cause_text(result, wait);
    }
  } else if (const double idle = 1 - result.gpu_busy / result.step_time; idle >= 0.25) {
    text += fmt::format(" The GPU has nothing to compute {} of the time.", percent_text(idle));
  }
  return joined(split(text, " "), " ");  // A sentence that did not apply leaves a gap.
}

}  // namespace stepsim::report
