stepsim_tests(kernels USES sim formats)
