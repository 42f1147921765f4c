stepsim_tests(formats_jobs USES formats)
