#pragma once

#include <map>

#include "core/captured_model.hpp"
#include "workload/tape/tape.hpp"

namespace stepsim::workload {

/// What earlier layers have lent, by its number in the model.
using LentTensors = std::map<int, Tensor>;

/// Runs a recorded layer on the tape, from its input to its output.
Tensor replay_layer(Tape& tape, const CapturedModel& model, const captured::Layer& layer,
                    const Tensor& input, LentTensors& lent);

}  // namespace stepsim::workload
