// Gives each input to every reader that we wrote. An InputError is the only way out that is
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

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string text(data, data + size);
  refusable([&] { read_and_edit({"job.sh", text, true}); });
  refusable([&] {
    if (const JobFile file{"job.yaml", text, true}; !scenario_in(file)) read_and_edit(file);
  });
  refusable([&] {
    Profile profile;
    read_log_text(text, "log", profile);
  });
  refusable([&] { std::ignore = parse_training_log(text); });
  refusable([&] {
    Symptoms symptoms;
    read_pasted_symptoms(text, "--log", symptoms);
  });
  if (text.starts_with('[') || text.starts_with('{')) read_as_dataset(text);
  return 0;
}
