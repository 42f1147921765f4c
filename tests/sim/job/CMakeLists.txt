stepsim_tests(job USES sim formats)
