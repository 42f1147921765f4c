stepsim_tests(strategies USES sim formats)
