#include "formats/observed.hpp"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "tests/formats/reading.hpp"

using namespace stepsim;
using namespace stepsim::formats;

namespace {

std::string text_of(const Changes& changes) {
  std::string text;
  for (const auto& [key, value] : changes.list) text += fmt::format("{}={};", key, one_line(value));
  return text;
}

std::string text_of(const ObservedRun& run) {
  std::string text = text_of(run.changes);
  for (const auto& [figure, value] : run.readings)
    text += fmt::format("{} {};", name_of(figure), value);
  return text;
}

std::string read(const std::string& words) { return text_of(read_observed(words)); }

}  // namespace

TEST_CASE("a run is read in every form, as people type it") {
  for (const char* const words :
       {"2s", "2 s", "2S/it", "2000ms/step", "0.5it/s", ".5 IT/S", "step_time=2s"})
    CHECK_MESSAGE(read(words) == "step_time 2;", words);
  CHECK(read("3.5h/epoch") == "epoch_time 12600;");
  CHECK(read("nodes=2 12 h/run, 13 GB") == "cluster.nodes=2;run_time 43200;memory 13000000000;");
  CHECK(read("gpu=RTX 4090 network.speed=10 Gbit/s 2s") ==
        R"(cluster.gpu="RTX 4090";cluster.network.speed="10 Gbit/s";step_time 2;)");
  CHECK(read("allocated=1GB") == "allocated 1000000000;");
  CHECK(read_observed("preprocess=43/s").job_readings.at(0).second == 43);
  CHECK(read("preprocess=43/s").empty());
}

TEST_CASE("a file gives keys, words, or a list of either, and --set changes one figure") {
  const ScenarioDocument keys(yaml("observed: {Step-Time: 2s, memory: 1GB}"));
  CHECK(text_of(keys.observed().at(0)) == "memory 1000000000;step_time 2;");
  CHECK(text_of(changed(keys, {"observed.step_time=3s"}).observed().at(0)) ==
        "memory 1000000000;step_time 3;");
  CHECK(changed(keys, {"observed=4s"}).observed().size() == 1);
  CHECK(changed(keys, {"observed=null"}).observed().empty());

  const auto runs =
      ScenarioDocument(yaml("observed:\n- 1h/run\n- {with: gpus=2, run_time: 2h}")).observed();
  CHECK(text_of(runs.at(0)) == "run_time 3600;");
  CHECK(text_of(runs.at(1)) == "cluster.gpus_per_node=2;run_time 7200;");
}

TEST_CASE("a bad run is refused with its place") {
  const auto message = [](const std::string& value) {
    return refusal([&] { return ScenarioDocument(yaml("\nobserved: " + value)).observed(); });
  };
  CHECK(message("1.9") ==
        "job.yaml:2: observed: 1.9 has no unit\n  did you mean \"1.9ms\" or \"1.9s\"?");
  CHECK(message("{steptime: 2s}") ==
        "job.yaml:2: observed.steptime: is not a known key\n  did you mean \"step_time\"?");
  for (const char* const bad : {"0s", "-2s", "0it/s", "fast", "2s/sample", "3h 30min", "nodes=2",
                                "[]", "''", "true", "0GiB", "'1:30:00'", "{memory: 2s}",
                                "{preprocess: 43}", "{with: 2, step_time: 2s}", "[[2s]]"})
    CHECK_MESSAGE(message(bad).starts_with("job.yaml:2: observed"), message(bad));
}

TEST_CASE("changes are split at blanks outside values") {
  const auto changes = [](const char* words) { return text_of(parse_changes(words, "--with")); };
  CHECK(changes("cluster.gpu=RTX 4090  gpus=1") ==
        R"(cluster.gpu="RTX 4090";cluster.gpus_per_node=1;)");
  CHECK(changes(R"(model="my runs/a=1", optimizer=sgd)") ==
        R"(model="my runs/a=1";training.optimizer="sgd";)");
  CHECK(changes("nvlink=[[0, 1], [2, 3]] nodes=2") ==
        changes("cluster.nvlink=[[0,1],[2,3]] cluster.nodes=2"));
  CHECK(refusal([&] { return changes(" "); }).starts_with("--with: changes nothing"));
  CHECK(
      refusal([&] { return changes("pairs"); }).starts_with("--with: \"pairs\" is not KEY=VALUE"));
}
