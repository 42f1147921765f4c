#include "formats/datasets/dataset.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>
#include <vector>

#include "core/error.hpp"
#include "core/words.hpp"
#include "formats/datasets/records.hpp"
#include "formats/datasets/sample_length.hpp"

namespace stepsim::formats {
namespace {

/// Each tenfold number of samples is taken to raise the longest as the last one did: from the tenth
/// longest that was read to the longest.
double longest_in_file(std::vector<double>& lengths, const RecordCount& count) {
  const auto tenth = lengths.begin() + std::min<std::ptrdiff_t>(9, std::ssize(lengths) - 1);
  std::ranges::partial_sort(lengths, tenth + 1, std::greater{});
  const double longest = lengths.front();
  return longest * std::pow(longest / *tenth, std::log10(count.in_file / count.read));
}

}  // namespace

DatasetLengths read_dataset(std::span<const std::string> paths, const TokenRule& rule,
                            const TextShape& shape) {
  const double cut_off = shape.cut_off > 0 ? shape.cut_off : 1e8;
  DatasetLengths dataset;
  std::set<std::string_view> formats;
  double squares = 0;
  for (const std::string& path : paths) {
    std::vector<double> lengths;
    double images = 0;
    const RecordCount count = sample_records(path, [&](const Node& record) {
      const SampleLength sample = length_of(record, rule);
      formats.insert(sample.format);
      dataset.is_counted &= sample.is_counted;
      images += sample.images;
      const double of_images = sample.is_counted ? 0 : sample.images * shape.tokens_an_image;
      lengths.push_back(std::max(1.0, sample.tokens + of_images));
    });
    if (lengths.empty() || std::ranges::max(lengths) <= 1) {
      throw InputError("", "its samples hold no text",
                       "give the samples themselves, with keys such as messages or text", path);
    }

    const double weight = count.in_file / count.read;
    for (const double length : lengths) {
      const double kept = std::min(length, cut_off);
      dataset.mean += weight * kept;
      squares += weight * kept * kept;
      if (length > cut_off) dataset.share_cut_off += weight;
    }
    dataset.max = std::max(dataset.max, std::min(longest_in_file(lengths, count), cut_off));
    dataset.images += weight * images;
    dataset.samples += count.in_file;
    dataset.read += count.read;
    dataset.unreadable += count.unreadable;
  }
  for (double* sum : {&dataset.mean, &squares, &dataset.share_cut_off, &dataset.images})
    *sum /= dataset.samples;
  dataset.deviation = std::sqrt(std::max(0.0, squares - dataset.mean * dataset.mean));
  dataset.formats = joined(formats, ", ");
  return dataset;
}

}  // namespace stepsim::formats
