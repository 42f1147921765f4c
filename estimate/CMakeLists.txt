stepsim_folder(estimate USES sim LIBRARIES Eigen3::Eigen TBB::tbb)
