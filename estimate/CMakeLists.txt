find_package(Eigen3 REQUIRED NO_MODULE)
find_package(TBB REQUIRED)
stepsim_folder(estimate USES sim LIBRARIES Eigen3::Eigen TBB::tbb)
