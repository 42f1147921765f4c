find_package(Boost CONFIG REQUIRED)
stepsim_folder(topology USES core LIBRARIES Boost::headers)
