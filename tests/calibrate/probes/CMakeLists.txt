stepsim_tests(probes USES calibrate formats)
