#include "sim/job/lengths.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace stepsim::sim {
namespace {

/// Standard deviation over mean of the texts' lengths, where only their mean and maximum are known.
constexpr double length_variation = 0.6;

/// The Trainer's LengthGroupedSampler sorts the texts of this many of one rank's steps together.
constexpr double steps_sorted_together = 50;

/// A log-normal distribution, in slices.
class TextLengths {
 public:
  TextLengths(const Lengths& lengths, double longest) {
    const double mean = *lengths.mean;
    const double variation = lengths.deviation.value_or(length_variation * mean) / mean;
    const double spread = std::sqrt(std::log1p(variation * variation));
    constexpr double reach = 5;  // Standard deviations.
    constexpr double width = 2 * reach / slice_count;
    double middle = width / 2 - reach;
    for (Slice& slice : slices_) {
      slice = {mean * std::exp(spread * (middle - spread / 2)),
               std::erfc(-(middle + width / 2) / std::numbers::sqrt2) / 2};
      middle += width;
    }
    slices_.back().share_up_to = 1;

    // No text passes the maximum, which is the cut-off unless stated, and yet the mean holds.
    limit_ = lengths.max.value_or(static_cast<int>(longest));
    for (int round = 0; round < 24; ++round) {
      const double shortfall = mean / longest_of(1);
      for (Slice& slice : slices_) slice.length *= shortfall;
    }
    limit_ = longest;
  }

  /// The expected longest of so many texts.
  [[nodiscard]] double longest_of(double texts) const {
    double sum = 0;
    double below = 0;
    for (const auto& [length, share_up_to] : slices_) {
      const double up_to = texts == 1 ? share_up_to : std::pow(share_up_to, texts);
      sum += (up_to - below) * std::min(length, limit_);
      below = up_to;
    }
    return sum;
  }

 private:
  struct Slice {
    double length;
    double share_up_to;
  };
  static constexpr std::size_t slice_count = 60;
  std::array<Slice, slice_count> slices_{};
  double limit_;
};

bool meet_in_every_pass(const Job& job) {
  return job.runtime == Runtime::fsdp || job.is_one_process() || job.shards_gradients() ||
         job.training().sync_every_pass == true;
}

double usual_length(const Job& job, double longest) {
  const Data& data = job.scenario.data;
  const TextLengths texts(data.lengths, longest);
  const double batch = *job.training().micro_batch;
  const double ranks = job.data_parallel_ranks();
  const double passes = *job.training().grad_accum;

  // Without padding, the texts of a batch even out as its passes do.
  const bool padded = data.padding_free != true;
  const double together = padded ? batch : 1;
  const double evened = (meet_in_every_pass(job) ? 1 : passes) * batch / together;
  const double own = texts.longest_of(together);
  const double usual = own + (texts.longest_of(together * ranks) - own) / std::sqrt(evened);
  if (data.group_by_length != true) return usual;

  // Neighbours in the sorted run differ by its span over its number of texts.
  const double sorted = steps_sorted_together * batch * passes;
  const double waste = texts.longest_of(sorted) / sorted * (batch * ranks - 1) / 2;
  return std::min(usual, texts.longest_of(1) + waste);
}

}  // namespace

int padded_length(const Job& job, Batch batch) {
  const Data& data = job.scenario.data;
  const int cut_off = job.training().seq_len.value_or(0);
  if (data.padding != Padding::longest || cut_off == 0) return cut_off;
  const int longest = std::min(cut_off, data.lengths.max.value_or(cut_off));
  if (!data.lengths.mean.has_value()) return longest;

  double length = longest;
  if (batch == Batch::usual) {
    length = usual_length(job, longest);
  } else if (data.padding_free == true && data.group_by_length != true) {
    length = std::lerp(*data.lengths.mean, longest, 1 / std::sqrt(*job.training().micro_batch));
  }
  return static_cast<int>(std::clamp<double>(std::round(length), 1, longest));
}

}  // namespace stepsim::sim
