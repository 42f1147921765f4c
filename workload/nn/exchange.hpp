#pragma once

#include "workload/tape/tape.hpp"

/// The collectives that the GPUs which split a layer run in the middle of it.
namespace stepsim::workload {

/// Nothing is sent where `bytes` is zero.
struct Transfer {
  Exchange exchange;
  double bytes = 0;  ///< The size column of nccl-tests.
  double count = 1;
};

/// Only takes its time: what it moves is in buffers that are counted elsewhere.
void transfer(Tape& tape, const Transfer& transfer);

/// `x`, with `forward` run now and `backward` as its gradient passes.
Tensor transferring(Tape& tape, const Tensor& x, const Transfer& forward, const Transfer& backward);

/// `x` becomes a new tensor of the shape `result`, and its gradient goes the other way.
Tensor exchanged(Tape& tape, const Tensor& x, const Shape& result, const Transfer& forward,
                 const Transfer& backward);

}  // namespace stepsim::workload
