stepsim_tests(formats USES formats)
