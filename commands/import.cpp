#include "commands/import.hpp"

#include "commands/dataset.hpp"
#include "commands/fetch.hpp"
#include "core/imported.hpp"
#include "formats/jobs/imported.hpp"
#include "formats/jobs/settle.hpp"
#include "report/import.hpp"

namespace stepsim::commands {

Answer import_job(const Request& request) {
  const Input input = read_input(request);
  if (!input.job_files) {
    throw InputError(
        "",
        request.files.empty() ? "there is no file to read"
                              : "this is none of the job files that are read",
        "give a launch script, a hostfile, or a config of DeepSpeed, Accelerate, the "
        "Trainer, LLaMA-Factory, ms-swift, Axolotl or torchtune; a scenario needs no import",
        request.files.empty() ? "" : request.files.front());
  }
  formats::ScenarioDocument document(input.scenario);
  document.job_files = input.job_files;
  if (request.machine)
    document.use_machine(formats::Node(*request.machine).at(formats::Place::named("--machine")));
  document.apply(request.changes);
  formats::follow_flags(document);
  if (const formats::Node* model = document.find("model"); model && request.fetch)
    fetch_config(*model, request.progress);
  apply_datasets(document, request);

  const formats::Node::Map keys = formats::stated_keys(document);
  const Imported imported{formats::written_keys(keys), *document.job_files};
  return {[=] { return formats::imported_node(keys, imported); },
          [=](report::Colour colour) { return report::import_text(imported, colour); }};
}

}  // namespace stepsim::commands
