stepsim_tests(engine USES sim)
