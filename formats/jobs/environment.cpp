#include "formats/jobs/front_end.hpp"

namespace stepsim::formats::jobs {

void read_environment(Job& job) {
  Sheet& variables = job.environment;
  const std::string& launcher = job.told.launcher;
  // torchrun limits the threads only where a node has several ranks; the deepspeed launcher never.
  const bool has_several = job.amount("cluster.gpus_per_node") > 1;
  if ((launcher == "torchrun" && has_several) || launcher == "accelerate")
    variables.add_defaults("OMP_NUM_THREADS=1");
  const Entry* threads = job.accelerate.find("num_cpu_threads_per_process");
  if (!threads) threads = variables.find("OMP_NUM_THREADS");
  if (threads && (threads->unknown || threads->number()))
    job.copy_number("training.cpu_threads", threads);
  if (job.facts.contains("training.cpu_threads"))
    job.told.unsetting["OMP_NUM_THREADS"] = {{"training.cpu_threads", "null"}};

  const auto hide = [&](const Entry* variable, const std::string& key, const Node& value) {
    job.state(key, value, variable);
    job.told.unsetting[variable->name].push_back({key, "null"});
  };
  const auto set_to = [&](std::string_view name, Names values) {
    const Entry* const variable = variables.find(name);
    return variable && is_one_of(variable->word(), values) ? variable : nullptr;
  };
  const Entry* no_peers = set_to("NCCL_P2P_DISABLE", {"1"});
  if (!no_peers) no_peers = set_to("NCCL_P2P_LEVEL", {"loc", "0"});
  if (no_peers) {  // NVLink is a P2P transport too.
    hide(no_peers, "cluster.nvlink", "none");
    hide(no_peers, "cluster.p2p", false);
  } else if (const Entry* only_nvlink = set_to("NCCL_P2P_LEVEL", {"nvl"})) {
    hide(only_nvlink, "cluster.p2p", false);
  }
  const Entry* sockets = set_to("NCCL_IB_DISABLE", {"1"});
  if (!sockets) sockets = set_to("NCCL_NET", {"socket"});
  if (sockets) hide(sockets, "cluster.network.kind", "ethernet");

  job.leave_out(set_to("CUDA_LAUNCH_BLOCKING", {"1"}),
                "the host waits for every kernel, which is slower");
  job.leave_out(set_to("NCCL_SHM_DISABLE", {"1"}),
                "GPUs without P2P talk through the network stack, which is slower");
  job.leave_out(set_to("TORCH_DISTRIBUTED_DEBUG", {"detail"}),
                "every collective is checked first, which is slower");
  job.leave_out(variables.first_on({"NCCL_ALGO", "NCCL_PROTO", "NCCL_MAX_NCHANNELS"}),
                "it overrules NCCL's own choice, and may slow collectives");
}

}  // namespace stepsim::formats::jobs
