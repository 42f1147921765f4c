#include "formats/logs/symptoms.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "core/words.hpp"
#include "formats/lines.hpp"
#include "formats/logs/log_values.hpp"

namespace stepsim::formats {
namespace {

struct Sign {
  std::string_view text;
  Symptom symptom;
};

/// The words of PyTorch, NCCL, the launchers and the kernel. The first that a line holds counts.
constexpr auto signs = std::to_array<Sign>({
    {"as PyTorch extensions root", Symptom::extensions_root},
    {"Error building extension", Symptom::extension_failed},
    {"ninja: build stopped", Symptom::extension_failed},
    {"Building extension module", Symptom::extension_build},
    {"ninja: no work to do", Symptom::nothing_to_compile},
    {"-DTORCH_EXTENSION_NAME", Symptom::compiler_run},
    {"Loading extension module", Symptom::extension_loaded},
    {"insufficient shared memory", Symptom::shared_memory_full},
    {"out of shared memory", Symptom::shared_memory_full},
    {"unable to write to file </torch_", Symptom::shared_memory_full},
    {"unable to resize file <", Symptom::shared_memory_full},
    {"unable to allocate shared memory", Symptom::shared_memory_full},
    {"Error while creating shared memory segment", Symptom::shared_memory_full},
    {"failed to extend /dev/shm", Symptom::shared_memory_full},
    {"killed by signal: Bus error", Symptom::shared_memory_full},
    {"Trying to resize storage that is not resizable", Symptom::storage_not_resizable},
    {"via NET/Socket", Symptom::via_sockets},
    {"via NET/", Symptom::via_rdma},
    {"via SHM", Symptom::via_host_memory},
    {"via direct shared memory", Symptom::via_host_memory},
    {"via P2P/", Symptom::via_peer_access},
    {"Using network Socket", Symptom::sockets_chosen},
    {"NET/Socket : Using", Symptom::sockets_chosen},
    {"NET/IB : No device found", Symptom::no_rdma_device},
    {"Failed to open libibverbs", Symptom::no_rdma_device},
    {"NCCL_IB_DISABLE set by environment to 1", Symptom::rdma_disabled},
    {"NCCL_P2P_DISABLE set by environment to 1", Symptom::peer_access_disabled},
    {"NCCL_P2P_LEVEL set by environment to LOC", Symptom::peer_access_disabled},
    {"CUDA out of memory", Symptom::gpu_out_of_memory},
    {"CUDA error: out of memory", Symptom::gpu_out_of_memory},
    {"CUBLAS_STATUS_ALLOC_FAILED", Symptom::gpu_out_of_memory},
    {"DefaultCPUAllocator: can't allocate memory", Symptom::host_out_of_memory},
    {"Out of memory: Killed process", Symptom::host_out_of_memory},
    {"oom-kill", Symptom::host_out_of_memory},
    {"oom_kill", Symptom::host_out_of_memory},
    {"exits with return code = -9", Symptom::killed},
    {"exitcode: -9", Symptom::killed},
    {"Signal 9 (SIGKILL)", Symptom::killed},
    {"killed by signal: Killed", Symptom::killed},
    {"Watchdog caught collective operation timeout", Symptom::collective_timeout},
    {"has fallen off the bus", Symptom::gpu_error},
    {"uncorrectable ECC error", Symptom::gpu_error},
    {"uncorrectable NVLink error", Symptom::gpu_error},
    {"Was asked to gather along dimension 0", Symptom::data_parallel},
    {"nn/parallel/data_parallel.py", Symptom::data_parallel},
    {"This DataLoader will create", Symptom::too_many_workers},
    {"Running tokenizer on", Symptom::preprocessing},
    {" examples/s]", Symptom::preprocessing},
    {"'loss':", Symptom::training},
    {"loss=", Symptom::training},
    {"loss: ", Symptom::training},
    {"Loss: ", Symptom::training},
});

constexpr std::size_t longest_quotation = 110;

/// A short line whole; of a long one, the part from the message on. Logs hold any bytes, so only
/// printable ASCII is quoted.
std::string quotation(std::string_view line, std::size_t message) {
  if (line.size() > longest_quotation) line.remove_prefix(message);
  std::string text(trimmed(line.substr(0, longest_quotation)));
  std::erase_if(text, [](char letter) { return letter < ' ' || letter > '~'; });
  return line.size() > longest_quotation ? text + "..." : text;
}

std::optional<double> sequence_number(std::string_view line) {
  constexpr std::string_view label = "SeqNum=";
  const std::size_t start = line.find(label);
  if (start == std::string_view::npos) return std::nullopt;
  line.remove_prefix(start + label.size());
  long long number = 0;
  if (std::from_chars(line.data(), line.data() + line.size(), number).ec != std::errc{})
    return std::nullopt;
  return static_cast<double>(number);
}

/// The MiB of the "1.16 GiB" that `text` ends with, or else starts with.
double mebibytes_in(std::string_view text, bool at_end) {
  const std::vector<std::string> words = split(text, " ");
  if (words.size() < 2) return 0;
  const std::size_t first = at_end ? words.size() - 2 : 0;
  std::string_view digits = words[first];
  const double number = take_number(digits).value_or(0);
  if (words[first + 1].starts_with("GiB")) return 1024 * number;
  return words[first + 1].starts_with("MiB") ? number : 0;
}

bool shows_fragments(std::string_view line) {
  const std::size_t spare = line.find(" is reserved by PyTorch but unallocated");
  if (spare == std::string_view::npos) return false;
  const double wanted = mebibytes_in(value_of(line, "Tried to allocate"), false);
  constexpr double usual_waste = 1024;
  return wanted > 0 && mebibytes_in(line.substr(0, spare), true) > std::max(wanted, usual_waste);
}

LineVisitor recorder(std::string name, Symptoms& symptoms) {
  return [name = std::move(name), &symptoms](std::string_view line, std::size_t number) {
    ++symptoms.lines_after_last;
    for (const auto& [text, symptom] : signs) {
      const std::size_t start = line.find(text);
      if (start == std::string_view::npos) continue;
      Sighting& sighting = symptoms.seen[symptom];
      if (sighting.count == 0) {
        sighting.place = fmt::format("{}:{}", name, number);
        sighting.line = quotation(line, start);
        if (symptom == Symptom::collective_timeout)
          symptoms.timed_out_collective = sequence_number(line);
        if (symptom == Symptom::gpu_out_of_memory) symptoms.fragmented = shows_fragments(line);
      }
      // Ranks that print at once share a line.
      for (std::size_t at = start; at != std::string_view::npos; at = line.find(text, at + 1))
        ++sighting.count;
      symptoms.last = symptom;
      symptoms.lines_after_last = 0;
      return;
    }
  };
}

}  // namespace

void read_symptoms(const std::string& path, Symptoms& symptoms) {
  for_each_line(path, recorder(path, symptoms));
}

void read_pasted_symptoms(std::string_view text, const std::string& flag, Symptoms& symptoms) {
  for_each_line_in(text, recorder(flag, symptoms));
}

}  // namespace stepsim::formats
