stepsim_tests(report USES report)
