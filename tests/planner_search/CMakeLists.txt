stepsim_tests(planner_search USES planner formats LIBRARIES TBB::tbb)
