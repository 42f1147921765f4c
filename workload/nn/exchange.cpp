#include "workload/nn/exchange.hpp"

namespace stepsim::workload {
namespace {

Operator kernel_of(const Transfer& transfer) {
  return {.name = "nccl",
          .kind = OperatorKind::exchange,
          .exchange = transfer.exchange,
          .count = transfer.count,
          .m = transfer.bytes};
}

}  // namespace

void transfer(Tape& tape, const Transfer& transfer) {
  if (transfer.bytes > 0 && transfer.count > 0) tape.run(kernel_of(transfer), {}, {});
}

Tensor transferring(Tape& tape, const Tensor& x, const Transfer& forward,
                    const Transfer& backward) {
  transfer(tape, forward);
  return tape.derive(x, {x}, [&](const Tensor& grad) {
    transfer(tape, backward);
    tape.pass_back(x, grad);
  });
}

Tensor exchanged(Tape& tape, const Tensor& x, const Shape& result, const Transfer& forward,
                 const Transfer& backward) {
  return tape.derive(tape.run(kernel_of(forward), {x}, result), {x}, [&](const Tensor& grad) {
    tape.pass_back(x, tape.run(kernel_of(backward), {grad}, x));
  });
}

}  // namespace stepsim::workload
