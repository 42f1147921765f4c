stepsim_tests(collectives USES sim formats)
