#include "sim/job/recorded_inputs.hpp"

#include <fmt/format.h>

#include "core/error.hpp"

namespace stepsim::sim {
namespace {

void keep_recorded_size(Setting<int>& setting, int recorded, const char* key) {
  if (setting.stated() && *setting != recorded) {
    throw InputError(key,
                     recorded > 0
                         ? fmt::format("this model was captured at {}, not {}", recorded, *setting)
                         : "this model has the sizes of the inputs that it was captured with",
                     "leave it out, or capture the model again with inputs of that size");
  }
  if (recorded > 0) {
    setting.assume(recorded);
  } else {
    setting = Setting<int>{};
  }
}

}  // namespace

void keep_recorded_inputs(Job& job, const workload::ModelInputs& inputs) {
  if (!inputs.recorded) return;
  Training& training = job.scenario.training;
  keep_recorded_size(training.seq_len, inputs.max_seq_len, "training.seq_len");
  keep_recorded_size(training.image_size, inputs.image_size, "training.image_size");
  Data& data = job.scenario.data;
  if (data.lengths.max.assumed()) data.lengths.max.assume(inputs.max_seq_len);
  if (data.padding == Padding::longest) {
    job.notes.emplace_back(
        "Every batch of a captured model is as long as the one that was recorded, whatever "
        "data.padding says. Capture it at the usual length of a batch.");
    data.padding = Padding::fixed;
  }
}

}  // namespace stepsim::sim
