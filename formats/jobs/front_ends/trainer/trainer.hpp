#pragma once

#include "formats/jobs/front_end.hpp"

// The parts of read_trainer_settings.

namespace stepsim::formats::jobs {

void read_trainer_model(Job& job);  // task.cpp
void read_objective(Job& job);
void read_batch(Job& job);  // batch.cpp
void read_lengths(Job& job);
void read_kernels(Job& job);  // kernels.cpp

}  // namespace stepsim::formats::jobs
