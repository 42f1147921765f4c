#include "calibrate/nodes/launch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>

#include "core/error.hpp"

namespace stepsim::calibrate {
namespace {

/// The variables that a launcher sets.
struct Launcher {
  const char* rank;
  const char* ranks;
  const char* ranks_here;
  const char* job;
  const char* slurm_nodes;  ///< mpirun's step lacks the first node.
};

// The innermost first: srun may start torchrun or mpirun. SLURM_NTASKS is also set where no srun
// is.
constexpr auto launchers = std::to_array<Launcher>({
    {"RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "TORCHELASTIC_RUN_ID", "SLURM_STEP_NODELIST"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "PMIX_NAMESPACE",
     "SLURM_JOB_NODELIST"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS", "SLURM_JOB_ID", "SLURM_STEP_NODELIST"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_TASKS_PER_NODE", "SLURM_JOB_ID",
     "SLURM_STEP_NODELIST"},
});

int whole_number(const std::string& text, int lowest, int highest, const std::string& name) {
  int number = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (failure != std::errc() || *end != '\0' || number < lowest || number > highest) {
    throw InputError("", fmt::format("\"{}\" is not a number from {} to {}", text, lowest, highest),
                     "", name);
  }
  return number;
}

/// "gpu[03-06,09]-ib,login" begins with "gpu03-ib".
std::string first_of_slurm(const std::string& nodes) {
  std::string name;
  bool in_brackets = false;
  bool past_first = false;
  for (const char letter : nodes) {
    if (letter == ',' && !in_brackets) break;
    if (letter == '[' || letter == ']') {
      in_brackets = letter == '[';
      past_first = false;
    } else if (in_brackets && (letter == ',' || letter == '-')) {
      past_first = true;
    } else if (!past_first) {
      name += letter;
    }
  }
  return name;
}

/// "123.0;tcp://10.0.0.1,172.17.0.1:4711" has "10.0.0.1".
std::string host_of_mpirun(const std::string& uri) {
  const std::string_view scheme = "tcp://";
  if (uri.find(scheme) == std::string::npos) return "";
  const std::string rest = uri.substr(uri.find(scheme) + scheme.size());
  return rest.substr(0, rest.find_first_of(",:"));
}

std::string host_of_rank_zero(const Environment& environment, const Launcher& launcher) {
  if (environment(launcher.ranks_here) == environment(launcher.ranks)) return "127.0.0.1";
  for (const std::string& host :
       {environment("MASTER_ADDR"), first_of_slurm(environment(launcher.slurm_nodes)),
        host_of_mpirun(environment("OMPI_MCA_orte_hnp_uri"))}) {
    if (!host.empty()) return host;
  }
  throw InputError("", "the launcher does not say where rank 0 runs",
                   "add --rendezvous HOST, with the name of the first node");
}

int port_for(const Environment& environment, const std::string& job) {
  const std::string taken = environment("MASTER_PORT");
  if (!taken.empty()) {
    const int port = whole_number(taken, 1, 65535, "MASTER_PORT");
    return port == 65535 ? port - 1 : port + 1;
  }
  unsigned hash = 0;
  for (const unsigned char letter : job) hash = 31 * hash + letter;
  return static_cast<int>(20000 + hash % 9000);  // Below the ports that Linux hands out.
}

}  // namespace

std::string real_environment(const char* name) {
  const char* const value = std::getenv(name);
  return value ? value : "";
}

Launch launch_from(const Environment& environment, const std::optional<std::string>& rendezvous) {
  const auto* const launcher = std::ranges::find_if(launchers, [&](const Launcher& candidate) {
    return !environment(candidate.rank).empty() && !environment(candidate.ranks).empty();
  });
  if (launcher == launchers.end()) return {};

  Launch launch;
  launch.ranks = whole_number(environment(launcher->ranks), 1, 1 << 20, launcher->ranks);
  launch.rank = whole_number(environment(launcher->rank), 0, launch.ranks - 1, launcher->rank);
  if (launch.ranks == 1) return launch;
  launch.job = fmt::format("{} {}", launch.ranks, environment(launcher->job));
  launch.port = port_for(environment, launch.job);
  launch.host = rendezvous ? *rendezvous : host_of_rank_zero(environment, *launcher);
  if (rendezvous && std::ranges::count(launch.host, ':') == 1) {  // More are an IPv6 address.
    const std::size_t colon = launch.host.find(':');
    launch.port = whole_number(launch.host.substr(colon + 1), 1, 65535, "--rendezvous");
    launch.host.resize(colon);
  }
  return launch;
}

}  // namespace stepsim::calibrate
