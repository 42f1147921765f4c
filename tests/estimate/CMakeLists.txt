stepsim_tests(estimate USES estimate formats)
