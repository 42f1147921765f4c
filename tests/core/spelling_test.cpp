#include "core/spelling.hpp"

#include <doctest/doctest.h>

#include <vector>

namespace {

std::string nearest(std::string_view typed, const std::vector<std::string_view>& candidates = {
                                                "micro_batch", "seq_len", "precision", "gpu"}) {
  return stepsim::nearest_spelling(typed, candidates);
}

}  // namespace

TEST_CASE("a slip finds the word that was meant") {
  CHECK(nearest("microbatch") == "micro_batch");
  CHECK(nearest("seq_lenn") == "seq_len");
  CHECK(nearest("precisoin") == "precision");
  CHECK(nearest("cpu") == "gpu");
}

TEST_CASE("letter case costs no edit") { CHECK(nearest("GPU", {"GPUs", "gpu"}) == "gpu"); }

TEST_CASE("the fewest edits win, and then the first candidate") {
  CHECK(nearest("zero3", {"zero", "zero2", "zero3"}) == "zero3");
  CHECK(nearest("zero4", {"zero1", "zero2"}) == "zero1");
}

TEST_CASE("up to half of the letters may be wrong") {
  CHECK(nearest("abcdwxyz", {"abcdefgh"}) == "abcdefgh");
  CHECK(nearest("abcvwxyz", {"abcdefgh"}).empty());
}

TEST_CASE("nothing is offered where nothing is near") {
  CHECK(nearest("optimizer").empty());
  CHECK(nearest("gpu", {}).empty());
  CHECK(nearest(std::string(100'000, 'x')).empty());
}
