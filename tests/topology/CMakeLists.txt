stepsim_tests(topology USES topology formats)
