#include "planner/diagnosis/causes/causes.hpp"

namespace stepsim::planner::diagnosis {

Leads leads_of(const Subject& job) {
  Leads leads;
  for (const auto add :
       {add_launcher_leads, add_fast_path_leads, add_degree_leads, add_pipeline_leads,
        add_fabric_leads, add_network_leads, add_sharding_leads, add_machine_leads, add_host_leads,
        add_kernel_leads, add_whole_job_leads})
    add(job, leads);
  return leads;
}

}  // namespace stepsim::planner::diagnosis
