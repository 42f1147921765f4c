find_package(TBB REQUIRED)
stepsim_folder(planner USES estimate LIBRARIES TBB::tbb)
