stepsim_folder(commands USES planner calibrate formats report LIBRARIES TBB::tbb)
