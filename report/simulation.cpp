#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/degrees.hpp"
#include "core/names.hpp"
#include "core/quantity_text.hpp"
#include "core/whole_job_range.hpp"
#include "core/words.hpp"
#include "report/anchoring.hpp"
#include "report/answers.hpp"
#include "report/bottleneck.hpp"
#include "report/phrases.hpp"
#include "report/whole_job.hpp"

namespace stepsim::report {
namespace {

constexpr auto cause_meanings = spell(
    "kernels running on the GPU", "waiting for Python to launch kernels", "waiting for NVLink",
    "waiting for PCIe", "waiting for the network", "waiting for the optimizer on the CPU",
    "waiting for input", "waiting for NVMe", "waiting for GPUs that hold other layers");
static_assert(cause_meanings.size() == cause_count);

/// PyTorch gives up its cache before it fails, so a full GPU may still have room.
bool cache_fills_gpu(const MemoryUse& memory) {
  return memory.needed <= memory.capacity && memory.headroom() < 0.01 * memory.capacity;
}

std::string answer(const Result& result) {
  const MemoryUse& memory = result.memory;
  const Data& data = result.scenario.data;
  const bool upper_bound = data.padding == Padding::longest && !data.lengths.mean.has_value();
  const std::string time = (upper_bound ? "at most " : "") + text_of(result.step_time);
  const std::string cluster = cluster_text(result.scenario.cluster);

  const std::string gpu =
      fmt::format("{} of the GPU's {}", text_of(memory.needed), text_of(memory.capacity));

  if (!result.fits_gpu && !memory.borderline()) {
    return fmt::format("The job does not fit on {}: it needs {} on a GPU that has {}.", cluster,
                       text_of(memory.device), text_of(memory.capacity));
  }
  if (!result.fits_host) {
    return fmt::format("The job does not fit on {}: it needs {} of host RAM on a node that has {}.",
                       cluster, text_of(memory.host),
                       text_of(result.scenario.cluster.ram.value_or({})));
  }
  if (memory.borderline()) {
    return fmt::format("A step takes {} on {}, but memory is borderline: it needs about {}.", time,
                       cluster, gpu);
  }
  return fmt::format("A step takes {} on {}, and the job fits in {}.", time, cluster, gpu);
}

/// The usual savings that the job does not use yet.
std::string ways_to_fit(const Scenario& scenario) {
  const Training& training = scenario.training;
  std::vector<std::string> ways;
  const Degrees degrees = degrees_of(training);
  const Strategy strategy = training.strategy.value_or({});
  const bool has_replicas = scenario.cluster.gpus() > degrees.gpus_per_rank();
  const bool is_megatron = training.framework.value_or({}) == Framework::megatron;
  if (degrees.tensor > 1 && !training.sequence_parallel.value_or(false))
    ways.emplace_back("--set sequence_parallel=true");
  if (has_replicas && strategy < (is_megatron ? Strategy::zero1 : Strategy::zero3))
    ways.emplace_back(is_megatron ? "--strategy zero1" : "--strategy fsdp");
  if (training.checkpointing->share_of_layers < 1) ways.emplace_back("--checkpointing full");
  if (*training.micro_batch > 1)
    ways.emplace_back("a smaller --micro-batch with more --grad-accum");
  if (training.peft.method.value_or({}) == PeftMethod::none && !degrees.split_the_model())
    ways.emplace_back("--lora, which changes what is learned");
  return (ways.empty() ? "" : "To need less, try: " + joined(ways, "; ") + ". ") +
         "`stepsim plan` finds the fastest settings that fit.";
}

std::string job_text(const Result& result) {
  const ModelSize& model = result.model;
  const std::string& name = result.scenario.model->name;
  const std::string trained =
      model.trainable_parameters == model.parameters
          ? ""
          : fmt::format(" ({} trained)", count_text(model.trainable_parameters));
  return fmt::format("{}{} parameters{}, {}, {}", name.empty() ? "" : name + ", ",
                     count_text(model.parameters), trained,
                     name_of(*result.scenario.training.strategy),
                     name_of(*result.scenario.training.precision));
}

std::string throughput_text(const Result& result) {
  std::string text = number_text(result.samples_per_second) + " samples/s";
  if (result.tokens_per_second)
    text += fmt::format(", {} tokens/s", number_text(*result.tokens_per_second));
  return text + fmt::format(", {} of peak FLOP/s (MFU)", percent_text(result.mfu));
}

std::string gpu_memory_text(const Result& result) {
  const MemoryUse& memory = result.memory;
  const Bytes spare = memory.capacity - memory.needed;
  std::string verdict = result.fits_gpu ? fmt::format("fits, with {} to spare", text_of(spare))
                                        : fmt::format("does not fit, by {}", text_of(-spare));
  if (memory.borderline()) verdict = "borderline";
  return fmt::format("{}{} of {}: {}", text_of(memory.device), range_text(memory.range),
                     text_of(memory.capacity), verdict);
}

std::string host_memory_text(const Result& result) {
  const Setting<Bytes>& ram = result.scenario.cluster.ram;
  const std::string need = text_of(result.memory.host);
  if (!ram.has_value()) return need + " needed on each node";
  return fmt::format("{} of {} on each node: {}", need, text_of(*ram),
                     result.fits_host ? "fits" : "does not fit");
}

std::vector<Page::Row> figures(const Result& result) {
  const MemoryUse& memory = result.memory;
  std::vector<Page::Row> rows{
      {"Job", job_text(result)},
      {"Step time",
       fmt::format("{}{} for {}{}", text_of(result.step_time), range_text(result.step_time_range),
                   counted(result.global_batch, "sample"), result.fits() ? "" : ", if it fitted")},
      {"Throughput", throughput_text(result)},
  };
  if (const Degrees degrees = degrees_of(result.scenario.training); degrees.split_the_model())
    rows.insert(rows.begin() + 1,
                {"Layout", degrees_text(degrees, result.scenario.cluster.gpus())});
  if (result.epoch_time) {
    rows.push_back({"Epoch time", text_of(*result.epoch_time)});
    const double epochs = result.scenario.data.epochs.value_or(1);
    if (result.run_time && epochs != 1 && !result.scenario.training.max_steps.has_value()) {
      rows.back().back() +=
          fmt::format("; {} for {}", text_of(*result.run_time), counted(epochs, "epoch"));
    }
  }
  if (result.whole_job) {
    rows.push_back(
        {"Whole job", fmt::format("{}{} from launch to exit", text_of(result.whole_job->total()),
                                  range_text(whole_job_range(result)))});
  } else if (result.preprocess_rate) {
    rows.push_back({"Preprocessing", preprocessing_text(result)});
  }
  rows.push_back({"GPU memory", gpu_memory_text(result)});
  if (result.fits_gpu && text_of(memory.needed) != text_of(memory.device)) {
    rows.push_back(
        {"", fmt::format("the job needs {}; {}", text_of(memory.needed),
                         cache_fills_gpu(memory)
                             ? "PyTorch's cache will fill the GPU, and emptying it can cost time"
                             : "the rest is cache that PyTorch can give up")});
  }
  rows.push_back({"", fmt::format("PyTorch reserves {} and allocates {}", text_of(memory.reserved),
                                  text_of(memory.allocated))});
  rows.push_back({"", fmt::format("{} weights, {} optimizer, {} activations, gradients and buffers",
                                  text_of(memory.weights), text_of(memory.optimizer),
                                  text_of(memory.allocated - memory.weights - memory.optimizer))});
  rows.push_back({"Host RAM", host_memory_text(result)});
  return rows;
}

std::vector<Page::Row> breakdown(const Result& result) {
  std::vector<std::size_t> causes;
  for (std::size_t cause = 0; cause < cause_count; ++cause) {
    if (result.breakdown.values[cause] >= 0.001 * result.step_time) causes.push_back(cause);
  }
  std::ranges::stable_sort(causes, std::greater{}, [&](std::size_t cause) {
    return result.breakdown.values[cause].value();
  });

  std::vector<Page::Row> rows;
  for (const std::size_t cause : causes) {
    const Seconds time = result.breakdown.values[cause];
    const double share = time / result.step_time;
    rows.push_back({std::string(names<Cause>[cause]), fmt::format("{:>8}", text_of(time)),
                    fmt::format("{:>4}", percent_text(share)),
                    std::string(std::lround(20 * share), '#'), std::string(cause_meanings[cause])});
  }
  return rows;
}

}  // namespace

std::string result_text(const Result& result, Colour colour) {
  return estimate_text(Estimate{result}, colour);
}

std::string estimate_text(const Estimate& estimate, Colour colour) {
  const auto& [result, anchoring] = estimate;
  Page page(colour);
  page.answer(answer(result), !result.fits());
  add_unmodelled(page, result.unmodelled);
  if (!result.fits_gpu) page.paragraph(ways_to_fit(result.scenario));
  if (anchoring) add_warning(page, *anchoring);
  page.gap();
  page.table(figures(result));
  if (!result.fits_gpu || result.memory.borderline()) {
    page.heading("Where the memory goes, at its peak");
    page.table(memory_by_cause(result.memory));
  }
  if (anchoring) add_anchoring(page, *anchoring, result);
  page.heading("Where the time goes");
  page.table(breakdown(result));
  page.heading(fmt::format("Bottleneck: {}", name_of(result.bottleneck)));
  page.paragraph(bottleneck_text(result), 2);
  if (result.whole_job) add_whole_job(page, result);
  if (result.doubt) {
    page.heading("Least certain: " + result.doubt->input);
    const char* const hint =
        anchoring ? "" : " Any real run, given as in --observed 1.9s, narrows the range.";
    page.paragraph(fmt::format("To measure it, {}.{}", result.doubt->measure, hint), 2);
  }
  Scenario scenario = result.scenario;
  add_notes_and_assumptions(page, result.notes, keys_of(scenario), result.model.assumed);
  return page.text();
}

}  // namespace stepsim::report
