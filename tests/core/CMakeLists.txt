stepsim_tests(core USES core)
