find_package(TBB REQUIRED)
stepsim_folder(commands USES planner formats report LIBRARIES TBB::tbb)
