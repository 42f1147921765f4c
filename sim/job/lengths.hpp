#pragma once

#include "sim/job/job.hpp"

namespace stepsim::sim {

/// The tokens a sample at which to simulate texts of uneven length.
///
/// A batch is as long as its longest text, and ranks that meet wait for the one with the longest
/// batch. Where they meet only after n passes, their luck evens out:
///
///     usual = own + (longest of all ranks' texts - own) / sqrt(n)
///
/// `own` is the expected longest of one batch. Lengths are log-normal, cut off at `seq_len`.
/// It leaves out that attention costs long texts more than their share.
[[nodiscard]] int padded_length(const Job& job, Batch batch);

}  // namespace stepsim::sim
