find_package(benchmark REQUIRED)

stepsim_sources(sources)
add_executable(stepsim_benchmarks ${sources})
target_link_libraries(stepsim_benchmarks PRIVATE benchmark::benchmark_main stepsim_planner stepsim_formats)
stepsim_simgrid_if_found(stepsim_benchmarks)
stepsim_warnings(stepsim_benchmarks)
