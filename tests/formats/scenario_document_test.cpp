#include <doctest/doctest.h>

#include "formats/catalog.hpp"
#include "formats/constants.hpp"
#include "formats/results.hpp"
#include "formats/trace.hpp"
#include "tests/formats/reading.hpp"

using namespace stepsim;
using namespace stepsim::formats;

TEST_CASE("a bad key is refused with its line and the likely fix") {
  const std::string start = "model: {model_type: gpt2}\ncluster: {gpu: t4}\n";
  CHECK(refusal_of_file(start + "training:\n  micro_bach: 4") ==
        "job.yaml:4: training.micro_bach: is not a known key\n  did you mean "
        "\"training.micro_batch\"?");
  CHECK(refusal_of_file(start + "seq_len: 4") ==
        "job.yaml:3: seq_len: is not a known key\n  did you mean \"training.seq_len\"?");
  CHECK(refusal_of_file(start + "training: {batch_size: 4}") ==
        "job.yaml:3: training.batch_size: is not a known key\n  did you mean "
        "\"training.micro_batch\"?");
  CHECK(refusal_of_file(start + "cluster.network: 10GbE") ==
        "job.yaml:3: cluster.network: holds keys, not \"10GbE\"\n  the keys here are kind, speed, "
        "nics_per_node, gpudirect, latency, oversubscription, rails, nodes_per_leaf, scattered, "
        "slow_link");
  CHECK(refusal_of_file(start + "cluster.GPU: a10") ==
        "job.yaml:3: cluster.gpu: is given twice\n  keep one");
  CHECK(refusal_of_file("model: {model_type: gpt2}\ncluster:\n  nodes: 2") ==
        "job.yaml:2: cluster.gpu: is missing\n  name one, as in --gpu rtx-4090; `stepsim list "
        "gpus` shows them all");
  CHECK(refusal_of_file("n_layer: 12\nmodel_type: gpt2") ==
        "job.yaml:1: this is a model's config.json, not a scenario\n  give it with --model, or "
        "under the key \"model\"");
  CHECK(refusal_of_file("cluster:\n  gpu:t4") ==
        "job.yaml:1: cluster: holds keys, not \"gpu:t4\"\n  write \"key: value\", with a space "
        "after the colon");
  CHECK(refusal_of_file("cluster: t4") ==
        "job.yaml:1: cluster: \"t4\" is a GPU, not a machine\n  give it with --gpu, or as "
        "cluster.gpu");
  CHECK(refusal_of_change("cluster.nodes") ==
        "--set: \"cluster.nodes\" is not KEY=VALUE\n  write it as in cluster.nvlink=pairs");
}

TEST_CASE("a later error is placed at its key, or at the nearest parent") {
  const ScenarioDocument document =
      changed(ScenarioDocument(
                  yaml("model:\n  model_type: gpt2\n  n_head: 7\ncluster:\n  gpu: t4\n  nodes: 2")),
              {"training.seq_len=8"});
  const auto place = [&](const char* key) {
    return std::string(document.located({key, "bad", ""}).what());
  };
  CHECK(place("cluster.nodes") == "job.yaml:6: cluster.nodes: bad");
  CHECK(place("cluster.network.speed") == "job.yaml:4: cluster.network.speed: bad");
  CHECK(place("model.n_head") == "job.yaml:3: model.n_head: bad");
  CHECK(place("training.seq_len") == "--set: training.seq_len: bad");
}

TEST_CASE("changes replace, merge and remove, and leave the original as it was") {
  const ScenarioDocument original =
      job({"training.micro_batch=0", "cluster.ram=1TB", "cluster.network.kind=roce"});
  const Scenario scenario = changed(original, {"Training.Micro-Batch=4", "cluster.ram=null",
                                               "cluster.network={latency: 1ms}"})
                                .scenario();
  CHECK(scenario.training.micro_batch == 4);
  CHECK_FALSE(scenario.cluster.ram.has_value());
  CHECK(scenario.cluster.network.kind == NetworkKind::roce);
  CHECK(scenario.cluster.network.latency == Seconds{1e-3});
  CHECK(original.cluster().ram == Bytes{1e12});
}

TEST_CASE("another GPU resets what belonged to the old one") {
  const ScenarioDocument old = job(
      {"cluster={nvlink: pairs, p2p: true, gpu_memory: 20GiB, power_limit: 250W, pcie: 3.0x8}"});
  const Cluster swapped = changed(old, {"cluster.p2p=false", "cluster.gpu=4090"}).cluster();
  CHECK_FALSE(swapped.nvlink.has_value());
  CHECK_FALSE(swapped.gpu_memory.has_value());
  CHECK_FALSE(swapped.power_limit.has_value());
  CHECK(swapped.p2p == false);
  CHECK(swapped.pcie.stated());
  CHECK(changed(old, {"cluster.gpu=RTX 3090"}).cluster().nvlink.stated());
}

TEST_CASE("a preset beats the cluster but for its counts, and a change beats both") {
  ScenarioDocument document =
      job({"cluster={gpus_per_node: 2, nodes: 3, power_limit: 200W, nvlink: none}"});
  document.use_machine("DGX A100");
  const Cluster cluster = changed(document, {"cluster.cpu_cores=5"}).cluster();
  CHECK(cluster.gpu_at(0).name.starts_with("a100-sxm"));
  CHECK(cluster.gpus() == 6);
  CHECK(cluster.nvlink == Nvlink{NvlinkKind::nvswitch});
  CHECK_FALSE(cluster.power_limit.has_value());
  CHECK(cluster.cpu_cores == 5);
  for (const Catalog::Row& row : machine_catalog().rows()) {
    CHECK(job({"cluster=" + row.name}).cluster().gpus_per_node.stated());
  }
}

TEST_CASE("a config is flattened, and can be edited") {
  const ScenarioDocument document(json(R"({"cluster": {"gpu": "t4"}, "model": {
      "id2label": {"0": "a", "1": "b", "2": "c"}, "label2id": {"a": 0}, "pad": null, "depths": [2, 3],
      "mixed": [1, "a", {}], "vision": {"depth": 4, "act": "gelu"}, "rope": {"factor": 8}}})"));
  const auto model = [](const ScenarioDocument& from) {
    return one_line(*scenario_node(from.scenario()).find("model"));
  };
  CHECK(
      model(document) ==
      R"({"depths":[2,3],"num_labels":3,"pad":null,"rope":{"factor":8},"vision":{"act":"gelu","depth":4}})");
  CHECK(
      model(changed(document, {"model.vision.depth=2", "model.rope=null", "model.num_labels=7",
                               "model.architectures=X"})) ==
      R"({"architectures":["X"],"depths":[2,3],"num_labels":7,"pad":null,"rope":null,"vision":{"act":"gelu","depth":2}})");
  CHECK(job({"model.n_layers=2"}).notes() ==
        std::vector<std::string>{"The model's config had no \"n_layers\", so it was added and may "
                                 "have no effect; did you mean \"n_layer\"?"});
}

TEST_CASE("a catalog model is found by its name on the Hub, and written by name until edited") {
  CHECK(job({"model=meta-llama/Llama-2-13b-chat-hf"}).scenario().model->name == "llama-2-13b");
  CHECK(one_line(*scenario_node(job({"model=llama-2-13b"}).scenario()).find("model")) ==
        "\"llama-2-13b\"");
  CHECK(model_catalog().find("Llama2 7B")->name == "llama-2-7b");
  CHECK(model_catalog().find("llama-27b") == nullptr);
  const Node edited =
      scenario_node(job({"model=llama-2-13b", "model.num_hidden_layers=2"}).scenario());
  CHECK(*edited.find("model")->find("num_hidden_layers")->number() == 2);
  CHECK(*edited.find("model")->find("hidden_size")->number() == 5120);
  CHECK(refusal_of_change("model=runs/config.json") ==
        "--set: model: there is no file \"runs/config.json\"\n  give a config.json or its folder; "
        "a path in a file starts from that file's folder");
}

TEST_CASE("a scenario that is written back reads the same") {
  const std::string text =
      R"({"model":{"model_type":"gpt2"},"cluster":{"gpu":["rtx-3090","t4"],"nodes":2,"nvlink":[[0,1]],)"
      R"("pcie":["4.0x16","3.0x4"],"p2p":false,"ram":"500GB","ram_speed":"204.8GB/s","power_limit":"250W",)"
      R"("gpu_memory":"24564MiB","network":{"kind":"roce","speed":"24.6Gbit/s","latency":"5us"}},)"
      R"("training":{"framework":"hf-trainer","objective":"dpo","offload":{"optimizer":"cpu","params":"none",)"
      R"("activations":"none"},"micro_batch":4,"grad_accum":1,"checkpointing":0.25,"optimizer":"adamw-8bit",)"
      R"("peft":{"method":"lora","targets":["q_proj"]},"quantization":"nf4","compile":true,)"
      R"("max_live_parameters":1000000000},"data":{"cpu_per_sample":"0s","host_per_sample":"11.2ms"}})";
  CHECK(one_line(scenario_node(ScenarioDocument(json(text)).scenario())) == text);
}

TEST_CASE("the assumptions are the defaults, as values that read back") {
  CollectiveResult result{.scenario =
                              job({"collective={op: broadcast, bytes: 1MiB}"}).collective()};
  result.scenario.cluster.p2p.assume(false);
  result.scenario.cluster.network.speed.assume(BytesPerSecond{1.25e9});
  CHECK(
      one_line(*collective_node(result).find("assumptions")) ==
      R"([{"key":"cluster.nodes","value":1},{"key":"cluster.p2p","value":false},{"key":"cluster.network.speed","value":"10Gbit/s"}])");
}

TEST_CASE("a trace is Chrome's events, in microseconds") {
  const Trace trace{.lanes = {{"rank 0", "compute"}},
                    .spans = {{0, "a \"b\"", Cause::pcie, Seconds{1e-3}, Seconds{3.5e-3}, true}},
                    .memory = {{0, Seconds{2e-3}, 1.5 * gib}}};
  CHECK(trace_text(trace) == R"({"displayTimeUnit":"ms","traceEvents":[
{"ph":"M","name":"process_name","pid":1,"args":{"name":"rank 0"}},
{"ph":"M","name":"thread_name","pid":1,"tid":2,"args":{"name":"compute"}},
{"ph":"X","name":"a \"b\"","cat":"pcie","pid":1,"tid":2,"ts":1000,"dur":2500,"args":{"critical":true}},
{"ph":"C","name":"allocated","pid":1,"ts":2000,"args":{"GiB":1.5}}
]}
)");
}

TEST_CASE("the built-in constants are those of data/, each within its bounds") {
  const Knowledge built_in = built_in_knowledge();
  const Knowledge on_disk = read_knowledge("data/constants");
  REQUIRE(built_in.beliefs.size() == Parameters::count);
  for (std::size_t index = 0; index < Parameters::count; ++index) {
    CAPTURE(std::string(Parameters::name(index)));
    CHECK(built_in.parameters[index] == on_disk.parameters[index]);
    CHECK(built_in.parameters[index] >= built_in.beliefs[index].low);
    CHECK(built_in.parameters[index] <= built_in.beliefs[index].high);
  }
}
