#include <doctest/doctest.h>
#include <fmt/format.h>

#include "core/error.hpp"
#include "tests/support/scenarios.hpp"

namespace stepsim::sim {
namespace {

using tests::simulate;

// Llama-2-7B has 32 layers of width 4096.
const std::string node =
    "model=llama-2-7b cluster.gpu=a100-sxm-80gb cluster.gpus_per_node=8 training.seq_len=4096 "
    "training.framework=megatron ";
constexpr double hidden_bytes = 4096 * 4096 * 2.0;
constexpr double ring_share = 7.0 / 8;

double sent(const std::string& job) { return simulate(job).traffic[Cause::nvlink].value(); }

/// What one more pass sends, which leaves the gradients out.
double sent_in_a_pass(const std::string& job) {
  return sent(job + " training.grad_accum=2") - sent(job);
}

std::string refusal(const std::string& job) {
  try {
    simulate(job);
  } catch (const InputError& error) {
    return error.what();
  }
  return "";
}

bool says(const std::string& message, std::string_view part) {
  return message.find(part) != std::string::npos;
}

}  // namespace

TEST_CASE("tensor parallelism all-reduces four times a layer, and once at each end") {
  const std::string job = node + "training.tensor_parallel=8";
  const double all_reduce = 2 * ring_share * hidden_bytes;
  CHECK(sent(job) == doctest::Approx((4 * 32 + 2) * all_reduce).epsilon(1e-4));
  // Recomputing runs the two of forward again.
  CHECK(sent(job + " training.checkpointing=full") ==
        doctest::Approx((6 * 32 + 2) * all_reduce).epsilon(1e-4));
  // Each becomes a gather and a scatter, and Megatron gathers twice more in backward.
  CHECK(sent(job + " training.sequence_parallel=true") ==
        doctest::Approx((5 * 32 + 2) * all_reduce).epsilon(1e-4));
  CHECK(sent(job + " training.framework=torchtitan") ==
        doctest::Approx((4 * 32 + 2) * all_reduce).epsilon(1e-4));
}

TEST_CASE("a layer's saved tensors follow Korthikanti et al., equations 2 and 4") {
  const auto kept_by_a_layer = [](const std::string& more) {
    const auto allocated = [&](int layers, int batch) {
      return simulate(node +
                      "model=gpt2 model.n_embd=4096 model.n_head=32 model.n_positions=4096 "
                      "training.attention=eager training.tensor_parallel=8 model.n_layer=" +
                      std::to_string(layers) + " training.micro_batch=" + std::to_string(batch) +
                      more)
          .memory.allocated.value();
    };
    return (allocated(9, 9) - allocated(8, 9)) - (allocated(9, 8) - allocated(8, 8));
  };
  const double sbh = 4096.0 * 4096 * tests::knowledge().parameters.compute.activation_share;
  const double scores = 5 * 32 * 4096.0 / 4096;
  CHECK(kept_by_a_layer("") == doctest::Approx(sbh * (10 + (24 + scores) / 8)).epsilon(0.01));
  CHECK(kept_by_a_layer(" training.sequence_parallel=true") ==
        doctest::Approx(sbh * (34 + scores) / 8).epsilon(0.01));
}

TEST_CASE("splitting a model leaves its size, and gives each GPU a part of the weights") {
  for (const std::string model :
       {"llama-2-7b", "gpt2-medium", "bert-large", "t5-small", "mixtral-8x7b", "qwen3-0.6b"}) {
    INFO(model);
    const std::string job = fmt::format("{}training.seq_len=512 model={}", node, model);
    const Result whole = simulate(job);
    const Result part = simulate(job + " training.tensor_parallel=4");
    CHECK(part.model.parameters == whole.model.parameters);
    CHECK(part.model.forward_per_sample == whole.model.forward_per_sample);
    CHECK(part.memory.weights / whole.memory.weights == doctest::Approx(0.25).epsilon(0.01));
    CHECK(part.global_batch == 2);
  }
}

TEST_CASE("tensor parallelism pays on NVLink and not on PCIe, and overlapping it hides some") {
  const std::string job =
      node + "training.tensor_parallel=8 training.sequence_parallel=true training.micro_batch=4 ";
  const Result nvlink = simulate(job);
  CHECK(nvlink.bottleneck == Cause::compute);
  CHECK(simulate(job + "cluster.gpu=a100-pcie-80gb").bottleneck == Cause::pcie);
  CHECK(simulate(job + "training.overlap_tensor_comm=true").breakdown[Cause::nvlink] <
        0.8 * nvlink.breakdown[Cause::nvlink]);
}

TEST_CASE("context parallelism passes keys and values round, or trades heads for tokens") {
  const std::string job = node + "training.context_parallel=8 training.seq_len=32768";
  // Keys and values forward; backward, their gradients too.
  CHECK(sent_in_a_pass(job) == doctest::Approx(32 * 7 * (2 + 4) * hidden_bytes));
  // Queries, keys, values and the output, each way.
  CHECK(sent_in_a_pass(job + " training.context_method=ulysses") ==
        doctest::Approx(32 * 8 * ring_share * hidden_bytes));

  const Result whole = simulate(node + "training.seq_len=32768");
  for (const std::string method : {"ring", "ulysses"}) {
    const Result part =
        simulate(fmt::format("{} training.grad_accum=8 training.context_method={}", job, method));
    CHECK(part.global_batch == whole.global_batch);
    CHECK(part.gpu_busy / whole.gpu_busy == doctest::Approx(1.1).epsilon(0.06));
  }
}

TEST_CASE("expert parallelism sends each token to two experts and back, and holds one of eight") {
  const std::string job = node + "model=mixtral-8x7b training.expert_parallel=8";
  CHECK(sent_in_a_pass(job) == doctest::Approx(32 * 4 * ring_share * 2 * hidden_bytes));
  const Result result = simulate(job);
  const double experts = 32 * 8 * 3 * 4096 * 14336.0;
  const double others = result.model.parameters - experts;
  CHECK(result.memory.weights.value() == doctest::Approx(2 * (others + experts / 8)));
  // No other rank holds its expert, so only the rest is all-reduced, in fp32.
  CHECK(sent(job) - sent_in_a_pass(job) == doctest::Approx(2 * ring_share * 4 * others));
  CHECK(simulate(job + " training.strategy=zero1").memory.optimizer.value() ==
        doctest::Approx(12 * (others + experts) / 8));
  CHECK(simulate(job + " training.expert_imbalance=2").step_time > 1.4 * result.step_time);
}

TEST_CASE("an oversubscribed spine slows what must cross it") {
  const auto time = [](const std::string& job, const std::string& fabric) {
    return simulate(job + fabric).breakdown[Cause::network];
  };
  const std::string ring =
      node + "cluster.nodes=64 training.strategy=zero1 training.bucket_size=100GB ";
  const std::string four = " cluster.network.oversubscription=4";
  CHECK(time(ring, four) == time(ring, ""));
  CHECK(time(ring, four + " cluster.network.scattered=true") / time(ring, "") ==
        doctest::Approx(4).epsilon(0.15));
  CHECK(time(ring, " cluster.network.slow_link=0.5") / time(ring, "") ==
        doctest::Approx(2).epsilon(0.15));

  // 12 of each node's 15 peers are on other leaves.
  const std::string experts =
      node +
      "model=mixtral-8x7b model.num_local_experts=128 training.expert_parallel=128 "
      "cluster.nodes=16 training.grad_accum=64 training.micro_batch=8";
  CHECK(time(experts, four) == time(experts, ""));
  CHECK(time(experts, four + " cluster.network.rails=false") / time(experts, "") ==
        doctest::Approx(4 * 12.0 / 15).epsilon(0.03));
}

TEST_CASE("a layout that does not divide is refused with the nearest that does") {
  CHECK(says(refusal(node + "training.tensor_parallel=3"), "the nearest that works is 4"));
  const std::string heads = refusal(node + "model=gpt2 training.tensor_parallel=8");
  CHECK(says(heads, "12 heads"));
  CHECK(says(heads, "the nearest that works is 4"));
  CHECK(says(refusal(node + "training.tensor_parallel=4 training.pipeline_parallel=4"),
             "the nearest that works is 2"));
  CHECK(
      says(refusal(node +
                   "training.pipeline_parallel=4 training.virtual_stages=2 training.grad_accum=9"),
           "the nearest that works is 8"));
  CHECK(says(refusal(node + "cluster.nodes=8 training.pipeline_parallel=64"),
             "the nearest that works is 32"));
  // 8 divides the GPUs and not the heads; 6 divides a stage and not the experts.
  CHECK(
      says(refusal(node + "model=gpt2 training.tensor_parallel=7"), "the nearest that works is 4"));
  CHECK(says(refusal(node + "model=mixtral-8x7b cluster.nodes=12 training.pipeline_parallel=8 "
                            "training.expert_parallel=8"),
             "the nearest that works is 4"));
  // With two degrees at fault, no one value works.
  CHECK(says(refusal(node + "training.tensor_parallel=3 training.pipeline_parallel=3"),
             "the nearest that does is 4"));
  CHECK(says(refusal(node + "training.pipeline_parallel=2 training.first_stage_layers=40"),
             "first_stage_layers"));
  CHECK(says(refusal(node + "training.expert_parallel=2"), "no experts"));
  CHECK(says(refusal(node + "training.pipeline_parallel=2 training.strategy=zero3"),
             "use zero1 or fsdp"));
  CHECK(
      says(refusal(node + "cluster.gpus_per_node=16 cluster.nodes=100000"), "more than a million"));
}

}  // namespace stepsim::sim
