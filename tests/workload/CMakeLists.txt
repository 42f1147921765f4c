stepsim_tests(workload USES workload LIBRARIES nlohmann_json::nlohmann_json)
