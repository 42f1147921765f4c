stepsim_folder(sim USES core topology workload)
