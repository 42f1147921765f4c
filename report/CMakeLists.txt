stepsim_folder(report USES core)
