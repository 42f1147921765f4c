stepsim_tests(planner USES planner formats)
