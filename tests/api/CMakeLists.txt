stepsim_tests(api USES api)
target_include_directories(test_api PRIVATE ${PROJECT_SOURCE_DIR})
