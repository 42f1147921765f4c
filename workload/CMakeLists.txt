stepsim_folder(workload USES core)
