#pragma once

#include <vector>

#include "core/diagnosis.hpp"
#include "planner/diagnosis/lead.hpp"

// The rules for what follows from the inputs, one file a family. Those of split models and
// the fabric are in ../layouts/. docs/explain.md lists their slugs.

namespace stepsim::planner::diagnosis {

// Causes whose fixes are simulated.
void add_launcher_leads(const Subject& job, Leads& leads);
void add_fast_path_leads(const Subject& job, Leads& leads);
void add_degree_leads(const Subject& job, Leads& leads);
void add_pipeline_leads(const Subject& job, Leads& leads);
void add_fabric_leads(const Subject& job, Leads& leads);
void add_network_leads(const Subject& job, Leads& leads);
void add_sharding_leads(const Subject& job, Leads& leads);
void add_machine_leads(const Subject& job, Leads& leads);
void add_host_leads(const Subject& job, Leads& leads);
void add_kernel_leads(const Subject& job, Leads& leads);
void add_whole_job_leads(const Subject& job, Leads& leads);

/// All of them. Of two leads with the same fix, the earlier is told.
[[nodiscard]] Leads leads_of(const Subject& job);

/// Variables of the job's environment whose cost is not simulated.
[[nodiscard]] std::vector<Finding> environment_findings(const Subject& job);

/// Settings at which the framework stops before the first step.
[[nodiscard]] std::vector<Finding> refusal_findings(const Subject& job);

/// The cheapest ways to make the job fit, the fastest first.
[[nodiscard]] std::vector<Finding> ways_to_fit(const Subject& job);

/// `job` is null for a log alone. What is in order goes to `notes`.
[[nodiscard]] std::vector<Finding> log_findings(const Symptoms& log, const Subject* job,
                                                std::vector<std::string>& notes);
[[nodiscard]] std::vector<Finding> extension_findings(const Symptoms& log,
                                                      std::vector<std::string>& notes);
[[nodiscard]] std::vector<Finding> transport_findings(const Symptoms& log, const Subject* job,
                                                      std::vector<std::string>& notes);

/// `train.log:12 says "..."`.
[[nodiscard]] std::string quoted(const Sighting& sighting);

/// Corrects the job and its runs by what was seen of them: the transport in NCCL's log, and the
/// number of steps.
void apply_what_was_seen(Scenario& scenario, Facts& facts, const Knowledge& knowledge);

}  // namespace stepsim::planner::diagnosis
