stepsim_folder(topology USES core LIBRARIES Boost::headers)
