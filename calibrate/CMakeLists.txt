stepsim_folder(calibrate USES estimate)
