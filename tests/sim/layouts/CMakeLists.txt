stepsim_tests(layouts USES sim formats)
