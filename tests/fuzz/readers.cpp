// Gives each input to one of the readers that we wrote. An InputError is the only way out that is
// allowed.

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "formats/datasets/dataset.hpp"
#include "formats/jobs/edits.hpp"
#include "formats/jobs/reading.hpp"
#include "formats/logs/logs.hpp"
#include "formats/logs/symptoms.hpp"
#include "formats/logs/training_log.hpp"

namespace {

using namespace stepsim;
using namespace stepsim::formats;

void refusable(const auto& read) {
  try {
    read();
  } catch (const InputError&) {
    return;
  }
}

void read_and_edit(const JobFile& file) {
  const ImportedJob job = import_job({file}, shell::Sources::Disk::closed);
  const std::vector<KeyChange> changes{
      {"training.micro_batch", "3"},         {"training.strategy", "zero3"},
      {"training.offload.optimizer", "cpu"}, {"cluster.gpus_per_node", "2"},
      {"training.checkpointing", "none"},    {"environment.NCCL_P2P_DISABLE", "null"}};
  // Editing reads the files many times, so each input gets one change, and most inputs none.
  if (const std::size_t pick = file.text.size() % 24; pick < changes.size())
    std::ignore = text_of(edit_job(job.files, {&changes[pick], 1}));
}

void read_as_dataset(const std::string& text) {
  const int memory = memfd_create("dataset", 0);
  if (write(memory, text.data(), text.size()) == std::ssize(text)) {
    const std::vector<std::string> paths{"/proc/self/fd/" + std::to_string(memory)};
    refusable([&] { std::ignore = read_dataset(paths, TokenRule(ModelConfig{}), {}); });
  }
  close(memory);
}

void read_as(std::size_t kind, const std::string& text) {
  if (kind <= 1) return read_and_edit({"job.sh", text, true});
  if (kind == 2) {
    if (const JobFile file{"job.yaml", text, true}; !scenario_in(file)) read_and_edit(file);
  } else if (kind == 3) {
    Profile profile;
    read_log_text(text, "log", profile);
  } else if (kind == 4) {
    Symptoms symptoms;
    read_pasted_symptoms(text, "--log", symptoms);
    std::ignore = parse_training_log(text);
  } else {
    read_as_dataset(text);
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string text(data, data + size);
  // The length picks the reader, so that no run pays for all of them.
  refusable([&] { read_as(size / 24 % 6, text); });
  return 0;
}
