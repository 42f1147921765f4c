#include "commands/doctor.hpp"

#include <algorithm>
#include <filesystem>
#include <future>

#include "calibrate/checks/examine.hpp"
#include "calibrate/system/discover.hpp"
#include "calibrate/system/parts.hpp"
#include "commands/found_gpus.hpp"
#include "formats/checkup.hpp"
#include "formats/gpu.hpp"
#include "formats/quantity.hpp"
#include "report/checkup.hpp"
#include "sim/simulate.hpp"

namespace stepsim::commands {
namespace {

namespace fs = std::filesystem;
using calibrate::Patient;
using formats::Node;

calibrate::SystemTree tree_of(const DoctorOptions& options) {
  std::error_code failure;
  const fs::path root = fs::canonical(options.root.value_or("/"), failure);
  if (!fs::is_directory(root / "sys", failure) && !fs::is_directory(root / "proc", failure)) {
    throw InputError("",
                     formats::quote(options.root.value_or("/")) + " holds no sys or proc folder",
                     "name a folder that `stepsim doctor --save` wrote", "--root");
  }
  if (options.save) {
    fs::create_directories(*options.save, failure);
    if (failure || !fs::is_empty(*options.save, failure)) {
      throw InputError("", formats::quote(*options.save) + " cannot be made a new, empty folder",
                       "name another", "--save");
    }
  }
  return calibrate::SystemTree(root, options.save.value_or(""));
}

Seconds driver_limit(const DoctorOptions& options) {
  Seconds limit{1.5};
  if (!options.wait) return limit;
  const Node value = Node(*options.wait).at(formats::Place::named("--wait"));
  formats::read({value, "", {0.01, 600}}, limit);
  return limit;
}

/// Nothing where the request states no job.
std::optional<formats::ScenarioDocument> job_of(const Request& request) {
  const Input input = read_input(request);
  if (input.scenario.is_null() && request.changes.empty() && !request.machine) return std::nullopt;
  if (input.scenario.list()) {
    throw InputError("", "doctor checks one job, and the file holds a list",
                     "put that job in a file of its own", input.scenario.place.text());
  }
  return document_of(input, request);
}

/// A job that names no GPU is taken to use all that are here.
void add_job(Patient& patient, formats::ScenarioDocument document, const Request& request) {
  const bool has_model = document.find("model") != nullptr;
  const bool has_gpu = document.find("cluster.gpu") != nullptr;
  // The stand-ins only make the scenario whole: what is checked does not depend on them.
  std::vector<formats::Change> fill;
  if (!has_model) fill.push_back({"model", "gpt2"});
  if (!has_gpu) {
    fill.push_back({"cluster.gpu", patient.models.empty()
                                       ? Node("h100-sxm")
                                       : formats::gpu_node(patient.models.front())});
  }
  document.apply(fill);
  Scenario job = document.scenario();
  if (!job.cluster.gpus_per_node.stated()) {
    const bool takes_all = !has_gpu && job.training.strategy != Strategy::single;
    const std::size_t gpus = takes_all ? patient.system.gpus.size() : job.cluster.gpu->size();
    if (takes_all || !has_model) job.cluster.gpus_per_node = std::max(1, static_cast<int>(gpus));
  }
  if (has_model) {
    const Result result = locating_errors(
        document, [&] { return sim::simulate(job, knowledge(request).parameters); });
    job = result.scenario;
    patient.job_ram = result.memory.host;
  }
  patient.job = std::move(job);
}

}  // namespace

Answer doctor(const Request& request, const DoctorOptions& options) {
  const std::optional<formats::ScenarioDocument> job = job_of(request);
  const Seconds limit = driver_limit(options);
  const calibrate::SystemTree tree = tree_of(options);

  // The driver, nvcc and the list of processes may each be slow, so they are read side by side.
  const calibrate::Variables variables = calibrate::read_variables(tree);
  auto software = std::async(std::launch::async, calibrate::read_software, tree, variables);
  auto builds = std::async(std::launch::async, calibrate::read_build_locks, tree, variables);
  Patient patient{.system = calibrate::discover(tree, limit),
                  .software = software.get(),
                  .builds = builds.get()};
  patient.models = gpu_models(patient.system);
  if (job) add_job(patient, *job, request);

  Checkup checkup = calibrate::examine(patient);
  if (options.save) {
    checkup.notes.push_back("What was read is saved in " + *options.save +
                            ". It holds paths that may name you: look it over before sharing it.");
  }
  const bool faulty = options.strict && !checkup.findings.empty();
  Answer answer = answer_with(std::move(checkup), formats::checkup_node, report::checkup_text);
  if (faulty) answer.status = Status::found_fault;
  return answer;
}

}  // namespace stepsim::commands
