stepsim_folder(core)
