#include "report/conclusion.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "report/phrases.hpp"

namespace stepsim::report {
namespace {

constexpr auto activities =
    spell("the GPU's own work", "waiting for Python", "waiting for NVLink", "waiting for PCIe",
          "waiting for the network", "waiting for the optimizer on the CPU", "waiting for input",
          "waiting for the disks", "waiting for other layers' GPUs");
static_assert(activities.size() == cause_count);

const Finding* first_shown(const Diagnosis& diagnosis, FindingKind kind) {
  const auto found = std::ranges::find_if(diagnosis.findings, [&](const Finding& finding) {
    return finding.certainty == Certainty::shown && finding.kind == kind;
  });
  return found == diagnosis.findings.end() ? nullptr : &*found;
}

std::string time_text(const Diagnosis& diagnosis) {
  const Result& result = explained_job(diagnosis);
  const Data& data = result.scenario.data;
  if (diagnosis.run) return text_of(diagnosis.run->step_time);
  const bool upper_bound = data.padding == Padding::longest && !data.lengths.mean.has_value();
  return (upper_bound ? "at most " : "about ") + text_of(result.step_time);
}

/// "1.20x slower" or "1.85x as fast", of a ratio of speeds.
std::string speed_text(double ratio) {
  if (std::abs(std::log(ratio)) < 0.02) return "just as fast";
  return ratio < 1 ? times_text(1 / ratio) + " slower" : times_text(ratio) + " as fast";
}

std::string of_hardware(const Diagnosis& diagnosis) {
  const Result& result = explained_job(diagnosis);
  const std::string gives = fmt::format("{} a step is what {} {} at these settings",
                                        time_text(diagnosis), cluster_text(result.scenario.cluster),
                                        result.scenario.cluster.gpus() > 1 ? "give" : "gives");
  if (const Finding* fault = first_shown(diagnosis, FindingKind::fault))
    return fmt::format("This is what the hardware gives: {}. But see {} below.", gives,
                       fault->cause);
  const Data& data = result.scenario.data;
  if (diagnosis.healthy() && diagnosis.run && data.padding == Padding::longest &&
      !data.lengths.mean.stated()) {
    return fmt::format(
        "The job is healthy if its texts have about {} tokens: then {}. For shorter texts it is "
        "slow; --dataset would tell.",
        count_text(data.lengths.mean.value_or(*result.scenario.training.seq_len)), gives);
  }
  if (!diagnosis.run && result.memory.borderline()) {
    return fmt::format("The job may not fit: it needs {1}{2} of the GPU's {3}. If it does, {0}.",
                       gives, text_of(result.memory.needed), range_text(result.memory.range),
                       text_of(result.memory.capacity));
  }
  if (!diagnosis.healthy())
    return fmt::format("By its settings, {}. But there is something to check below.", gives);
  return fmt::format(
      "{}: {}.", diagnosis.run ? "The job is healthy" : "The job's settings are healthy", gives);
}

std::string of_settings(const Diagnosis& diagnosis) {
  const Finding& first = diagnosis.findings.front();
  if (first.cause == "will-not-start") return "The job will not start: see will-not-start below.";
  const auto combined =
      diagnosis.together && diagnosis.together->speedup > 1.05 * first.speedup.value_or(1)
          ? fmt::format(", and all fixes together {}", times_text(diagnosis.together->speedup))
          : "";
  if (!first.speedup)
    return fmt::format("The job's settings cost time: see {} below.", first.cause);
  return fmt::format(
      "The job's settings cost time: a step takes {}{}, and fixing {} would make the job about {} "
      "as fast{}.",
      time_text(diagnosis), diagnosis.run ? ", which is what they give on this hardware" : "",
      first.cause, times_text(*first.speedup), combined);
}

std::string of_gap(const Diagnosis& diagnosis) {
  const TimedRun& run = *diagnosis.unexplained;
  const std::string with =
      run.observation.changes.empty() ? "" : " with " + run.observation.changes;
  if (run.excess() < 1) {
    const Finding* const better = diagnosis.findings.empty() ? nullptr : &diagnosis.findings[0];
    const bool gains = better && better->speedup.value_or(0) * run.excess() > 1.1;
    return fmt::format(
        "The run{} is {} as fast as the job that is described: a step takes {}, where {} is "
        "expected. That is unexplained{}.",
        with, times_text(1 / run.excess()), text_of(run.step_time), text_of(run.expected.step_time),
        gains ? ". It may be faster still: see " + better->cause + " below"
              : ", but no sign of a fault");
  }
  std::string text =
      fmt::format("{} of each {} step{} is unexplained: the job as described should take {}.",
                  text_of(run.step_time - run.expected.step_time), text_of(run.step_time), with,
                  text_of(run.expected.step_time));
  if (const Finding* fault = first_shown(diagnosis, FindingKind::fault))
    text += fmt::format(" One fault is certain, {}, but it does not account for that gap.",
                        fault->cause);
  return text;
}

std::string of_preprocessing(const Diagnosis& diagnosis) {
  const double slow = diagnosis.preprocessing.front().value;
  const double fast = diagnosis.preprocessing.back().value;
  std::string text =
      "This is start-up, not step time: the CPU preprocesses the dataset before the first step.";
  if (diagnosis.conclusion != Conclusion::unexplained) return text;
  if (fast == slow)
    return text +
           fmt::format(" Why it does only {} samples/s is not established.", number_text(slow));
  return text + fmt::format(
                    " Why one run does it {} slower than the other ({} against {} samples/s) is "
                    "not established.",
                    times_text(fast / slow), number_text(slow), number_text(fast));
}

std::string of_memory(const Diagnosis& diagnosis) {
  const Result& result = explained_job(diagnosis);
  const MemoryUse& memory = result.memory;
  const std::string cluster = cluster_text(result.scenario.cluster);
  std::string text;
  if (result.fits()) {
    text = fmt::format(
        "The job ran out of GPU memory on {}, though stepsim expects it to need only {} of {}: "
        "another process may hold memory, or the job is not as described.",
        cluster, text_of(memory.needed), text_of(memory.capacity));
  } else if (result.fits_gpu) {
    text = fmt::format("The job does not fit on {}: it needs {} of host RAM on a node that has {}.",
                       cluster, text_of(memory.host), text_of(*result.scenario.cluster.ram));
  } else {
    text = fmt::format("The job {} fit on {}: it needs {} on a GPU that has {}.",
                       memory.borderline() ? "probably does not" : "does not", cluster,
                       text_of(memory.needed), text_of(memory.capacity));
  }
  if (result.scenario.data.padding == Padding::longest &&
      !result.scenario.data.lengths.mean.has_value())
    text += " That is for texts as long as the cut-off; --dataset would tell whether any are.";
  if (diagnosis.findings.empty())
    text += " None of the usual savings is enough: try `stepsim plan` on larger GPUs.";
  return text;
}

std::string of_log(const Diagnosis& diagnosis) {
  if (diagnosis.findings.empty())
    return "The log shows none of the faults that stepsim knows. To judge the job's speed, give "
           "its launch script or config too, with --gpu.";
  const Finding& first = diagnosis.findings.front();
  if (first.cause == "extension-build" || first.cause == "stale-lock") {
    return fmt::format(
        "This is no matter of step time: the job {} at start-up, on a C++ or CUDA extension.{}",
        first.certainty == Certainty::shown ? "fails" : "stops",
        first.certainty == Certainty::shown
            ? ""
            : " The log does not settle why; the check below is the next step.");
  }
  return fmt::format("The log {} {}. A log alone says nothing of how long a step should take.",
                     first.certainty == Certainty::shown ? "shows" : "gives reason to check for",
                     first.cause);
}

}  // namespace

std::string_view activity_text(Cause cause) { return activities[static_cast<std::size_t>(cause)]; }

const Result& explained_job(const Diagnosis& diagnosis) {
  return diagnosis.run ? diagnosis.run->expected : diagnosis.estimate->result;
}

std::string conclusion_text(const Diagnosis& diagnosis) {
  if (!diagnosis.preprocessing.empty()) return of_preprocessing(diagnosis);
  switch (diagnosis.conclusion) {
    case Conclusion::hardware:
      return of_hardware(diagnosis);
    case Conclusion::settings:
      return of_settings(diagnosis);
    case Conclusion::unexplained:
      return of_gap(diagnosis);
    case Conclusion::does_not_fit:
      return of_memory(diagnosis);
    case Conclusion::log:
      return of_log(diagnosis);
  }
  return "";
}

std::string contrast_text(const TimedRun& run, const Contrast& contrast) {
  const std::string& changes = contrast.other.observation.changes;
  const auto [low, high] = contrast.predicted_range;
  std::string range;
  if (high < 1 || low > 1) {
    range = fmt::format(" (likely {} to {})", times_text(high < 1 ? 1 / high : low),
                        times_text(high < 1 ? 1 / low : high));
  }
  std::string text = fmt::format(
      "By samples/s, this run is {} {} the one {}. From the settings alone it should be {}{}.",
      speed_text(contrast.observed),
      speed_text(contrast.observed).ends_with("fast") ? "as" : "than",
      changes.empty() ? "without changes" : "with " + changes, speed_text(contrast.predicted),
      range);
  if (run.accounted_for && contrast.other.accounted_for) {
    text += " The ratio is accounted for";
    if (contrast.share < 0.5) return text + '.';
    return text + fmt::format(": what a sample costs differs mostly in {}.",
                              activity_text(contrast.cause));
  }
  const double left = contrast.predicted / contrast.observed;
  if (low <= contrast.observed && contrast.observed <= high)
    return text + " The ratio is as predicted, so what is unexplained is common to both runs.";
  return text + fmt::format(" That leaves a factor of {} unexplained.",
                            times_text(std::max(left, 1 / left)));
}

}  // namespace stepsim::report
