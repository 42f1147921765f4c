stepsim_folder(planner USES estimate LIBRARIES TBB::tbb)
