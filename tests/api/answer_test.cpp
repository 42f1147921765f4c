#include <doctest/doctest.h>

#include <stdexcept>
#include <string>

#include "api/stepsim.hpp"

namespace {

const std::string job = R"(
model: gpt2
cluster: {gpu: rtx-3090, gpus_per_node: 2}
training: {micro_batch: 4, seq_len: 512}
)";

TEST_CASE("an answer's values are found by their path") {
  const stepsim::Answer answer = stepsim::simulate(job);
  CHECK(answer.number("global_batch") == 8);
  CHECK(answer.number("model.parameters") == 124'439'808);
  CHECK(answer.boolean("fits"));
  CHECK(answer.size("step_time_range_s") == 2);
  CHECK(answer.number("step_time_range_s.0") < answer.number("step_time_s"));
  CHECK(answer.number("breakdown_s." + answer.string("bottleneck")) > 0);
  CHECK(answer.json().find("\"global_batch\": 8") != std::string::npos);
  CHECK(answer.text().find("samples/s") != std::string::npos);

  for (const char* path : {"", "fits", "speed", "fits.0", "step_time_range_s.2",
                           "step_time_range_s.0x", "step_time_range_s.-1", "step_time_range_s..0"})
    CHECK_THROWS_AS((void)answer.number(path), std::out_of_range);
}

TEST_CASE("each command answers") {
  CHECK(stepsim::compare(job, {"cluster.nvlink=pairs"}).number("options.0.speedup") > 1);
  CHECK(stepsim::plan(job + "plan: {global_batch: 16}").number("plans.0.result.global_batch") ==
        16);
  CHECK(stepsim::explain(job).number("result.global_batch") == 8);
}

TEST_CASE("bad input names its line and key") {
  CHECK_THROWS_WITH_AS((void)stepsim::simulate(job + "data: {epochs: many}"),
                       doctest::Contains("scenario:5: data.epochs"), std::invalid_argument);
}

}  // namespace
