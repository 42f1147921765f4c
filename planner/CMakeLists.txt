stepsim_folder(planner USES estimate)
