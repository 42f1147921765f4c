stepsim_tests(engine USES sim)
stepsim_simgrid_if_found(test_engine)
