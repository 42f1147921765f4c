#include <doctest/doctest.h>

#include <numeric>

#include "tests/support/scenarios.hpp"

namespace stepsim::sim {
namespace {

using tests::simulate;

constexpr double parameters = 6'738'415'616;  // Llama-2-7B
const std::string llama =
    "model=llama-2-7b cluster.gpu=a100-sxm-80gb cluster.gpus_per_node=8 training.seq_len=512 ";

/// What one of 8 ranks sends, in all-gathers of the 16-bit model. An all-reduce is two.
double gathers(const std::string& settings) {
  const auto bytes = simulate(llama + settings).traffic.values;
  return std::accumulate(bytes.begin(), bytes.end(), Bytes{}).value() / (2 * parameters * 7 / 8);
}

double resident_bytes_per_parameter(const std::string& settings) {
  const MemoryUse memory = simulate(llama + settings).memory;
  return (memory.weights + memory.optimizer).value() / parameters;
}

doctest::Approx about(double value) { return doctest::Approx(value).epsilon(0.005); }

}  // namespace

TEST_CASE("DDP all-reduces once a step, in the gradients' type") {
  CHECK(gathers("training.grad_accum=5") == about(2));
  CHECK(gathers("training.grad_accum=5 training.sync_every_pass=true") == about(10));
  CHECK(gathers("training.precision=bf16-amp") == about(4));
  CHECK(gathers("training.precision=bf16-amp training.reduce_dtype=bf16") == about(2));
}

TEST_CASE("Megatron reduces in fp32, and its sharded optimizer gathers in 16 bits") {
  CHECK(gathers("training.framework=megatron") == about(4));
  CHECK(gathers("training.framework=megatron training.strategy=zero1") == about(2 + 1));
}

TEST_CASE("ZeRO below stage 3 all-reduces, and stage 2 does so in every pass") {
  CHECK(gathers("training.grad_accum=5 training.strategy=zero0") == about(2));
  CHECK(gathers("training.grad_accum=5 training.strategy=zero1") == about(2 + 1));
  CHECK(gathers("training.grad_accum=5 training.strategy=zero2") == about(5 * 2 + 1));
}

TEST_CASE(
    "ZeRO-3 gathers twice a pass, less what it keeps, and a third time only if it keeps nothing") {
  const std::string zero3 = "training.strategy=zero3 ";
  CHECK(gathers(zero3) == doctest::Approx(3 - 5e8 / parameters).epsilon(0.01));
  CHECK(gathers(zero3 + "training.checkpointing=full") ==
        doctest::Approx(3 - 3.3e8 / parameters).epsilon(0.01));
  // The embedding and the head, 131 million each, are not recomputed.
  CHECK(gathers(zero3 + "training.checkpointing=full training.max_reuse_distance=0") ==
        about(4 - 2.62e8 / parameters));
  CHECK(gathers(zero3 + "training.max_reuse_distance=0 training.peft.method=lora") ==
        doctest::Approx(2).epsilon(0.01));
}

TEST_CASE("FSDP gathers each block twice a pass, and the root once") {
  const double root = 2.62e8 / parameters;
  CHECK(gathers("training.strategy=fsdp") == about(3 - root));
  CHECK(gathers("training.strategy=fsdp-grad-op") == about(2));
  CHECK(gathers("training.strategy=fsdp training.grad_accum=4 training.framework=pytorch") ==
        about(4 * (3 - root)));
  // The Trainer's no_sync saves the reduce-scatters. Without resharding, FSDP 1 saves the gathers
  // too.
  CHECK(gathers("training.strategy=fsdp training.grad_accum=4") == about(4 * (2 - root) + 1));
  CHECK(gathers("training.strategy=fsdp-grad-op training.grad_accum=4 training.fsdp_version=1") ==
        about(2));
  CHECK(gathers("training.strategy=fsdp-grad-op training.grad_accum=4") == about(4 + 1));
}

TEST_CASE("FSDP 2 holds unreduced gradients in the type of the reduction") {
  const std::string job =
      llama + "training.strategy=fsdp training.grad_accum=3 training.reduce_dtype=";
  const Bytes more =
      simulate(job + "fp32").memory.allocated - simulate(job + "bf16").memory.allocated;
  CHECK(more.value() == about(2 * parameters));
}

TEST_CASE("the Trainer's FSDP 1 hides less than FSDP 2, for want of a backward prefetch") {
  const std::string job =
      llama + "training.strategy=fsdp training.micro_batch=32 cluster.gpu=a100-pcie-80gb ";
  CHECK(simulate(job + "training.fsdp_version=1").step_time > 1.1 * simulate(job).step_time);
}

TEST_CASE("ZeRO-2 allocates its whole bucket, and splits no tensor for a small one") {
  const std::string job =
      llama + "training.strategy=zero2 training.peft.method=lora training.bucket_size=";
  CHECK((simulate(job + "2GB").memory.allocated - simulate(job + "1GB").memory.allocated).value() ==
        about(1e9));
  CHECK(simulate(job + "1B").step_time == simulate(job + "1KB").step_time);
}

TEST_CASE("ZeRO-3 gathers a small model once a pass, and a tied matrix with it") {
  const Result result =
      simulate("model=gpt2 cluster.gpu=t4 cluster.gpus_per_node=2 training.strategy=zero3");
  CHECK(result.traffic[Cause::pcie].value() == about(2 * result.model.parameters));
}

TEST_CASE("settings that the framework ignores change nothing") {
  const auto step = [](const std::string& settings) {
    return simulate("model=gpt2 cluster.gpu=t4 " + settings).step_time;
  };
  CHECK(step("training.strategy=dp training.precision=fp16-amp") ==
        step("training.precision=fp16-amp"));
  CHECK(step("training.reduce_dtype=fp32") == step(""));
  const std::string offload = "training.strategy=zero2 training.offload.optimizer=";
  CHECK(step(offload + "nvme") == step(offload + "cpu"));
  CHECK(step(offload + "cpu training.optimizer=sgd") == step(offload + "cpu"));
}

TEST_CASE("under HSDP only each rank's shard of the gradients crosses the network") {
  const Result result = simulate(llama +
                                 "training.strategy=hsdp cluster.nodes=2 "
                                 "cluster.network.speed=10Gbit/s cluster.network.kind=ethernet");
  CHECK(result.traffic[Cause::network].value() == about(2 * parameters / 8));
}

TEST_CASE("weights and optimizer take the bytes of the ZeRO paper") {
  CHECK(resident_bytes_per_parameter("training.strategy=ddp") == about(2 + 12));
  CHECK(resident_bytes_per_parameter("training.strategy=ddp training.precision=pure-bf16") ==
        about(2 + 4));
  CHECK(resident_bytes_per_parameter("training.strategy=zero2") == about(2 + 12.0 / 8));
  CHECK(resident_bytes_per_parameter("training.strategy=zero3") == about(14.0 / 8));
  CHECK(resident_bytes_per_parameter("training.strategy=fsdp") == about(12.0 / 8));
  CHECK(resident_bytes_per_parameter("training.strategy=zero2 training.offload.optimizer=cpu") ==
        about(2));
}

TEST_CASE("foreach AdamW peaks at five copies of the weights, as IBM measured for Mistral-7B") {
  const Result result = simulate(
      "model=mistral-7b cluster.gpu=a100-sxm-80gb training.precision=pure-bf16 "
      "training.checkpointing=full");
  CHECK(result.memory.allocated / gib == about(67.46));
}

TEST_CASE("offload needs host memory, and the job does not fit without it") {
  const std::string job =
      llama + "training.strategy=zero3 training.offload.optimizer=cpu training.offload.params=cpu";
  CHECK(simulate(job).memory.host.value() == about(20 * parameters + (8 * 2 * gib).value()));
  CHECK(simulate(job).fits());
  CHECK_FALSE(simulate(job + " cluster.ram=128GB").fits());
}

TEST_CASE("the CPU optimizer is held back by its threads, by the cores and by memory") {
  const std::string job =
      llama + "training.strategy=zero2 training.offload.optimizer=cpu cluster.cpu_cores=64 ";
  const auto update = [&](const std::string& settings) {
    return simulate(job + settings).breakdown[Cause::cpu_optimizer];
  };
  const std::string ample = "cluster.ram_speed=10TB/s ";
  CHECK(update(ample + "training.cpu_threads=1") / update(ample) == about(8));
  CHECK(update(ample + "training.cpu_threads=64") / update(ample) == about(1));
  CHECK(update("cluster.ram_speed=10GB/s") / update("cluster.ram_speed=20GB/s") == about(2));
}

TEST_CASE("NVMe offload reads 16 bytes of each parameter and writes 12 in the update alone") {
  const Result result = simulate(
      llama + "training.strategy=zero3 training.offload.optimizer=nvme cluster.nvme_speed=2GB/s");
  CHECK(result.bottleneck == Cause::storage);
  CHECK(result.step_time.value() > 28 * parameters / 2e9);
}

TEST_CASE("offloaded activations save memory and cost copies") {
  const std::string job =
      "model=llama-2-7b cluster.gpu=a100-sxm-80gb training.peft.method=lora "
      "training.micro_batch=4 ";
  const Result kept = simulate(job);
  const Result offloaded = simulate(job + "training.offload.activations=cpu");
  CHECK(offloaded.memory.allocated < 0.5 * kept.memory.allocated);
  CHECK(offloaded.traffic[Cause::pcie] / (offloaded.memory.host - kept.memory.host) == about(2));
  CHECK(offloaded.step_time > kept.step_time);
}

TEST_CASE("layer-split halves the memory, and is no faster") {
  const std::string job =
      "model=llama-2-7b cluster.gpu=a100-sxm-80gb training.peft.method=lora "
      "training.checkpointing=full ";
  const Result one = simulate(job);
  const Result two = simulate(job + "cluster.gpus_per_node=2 training.strategy=layer-split");
  CHECK(two.global_batch == 1);
  CHECK(two.memory.weights / one.memory.weights == doctest::Approx(0.5).epsilon(0.02));
  CHECK(two.step_time / one.step_time == doctest::Approx(1).epsilon(0.02));
}

TEST_CASE("the slowest of unlike GPUs sets the pace, and the smallest the fit") {
  const std::string job = "model=gpt2 training.micro_batch=8 training.grad_accum=32 ";
  const Result mixed = simulate(job + "cluster.gpu=[rtx-4090,rtx-3060]");
  const Result slow = simulate(job + "cluster.gpu=rtx-3060 cluster.gpus_per_node=2");
  CHECK(mixed.step_time / slow.step_time == about(1));
  CHECK(mixed.memory.capacity == slow.memory.capacity);
}

TEST_CASE("DPO runs two sequences, and the reference model forward") {
  const std::string job = "model=llama-2-7b cluster.gpu=a100-sxm-80gb training.grad_accum=64 ";
  const Result plain = simulate(job + "training.micro_batch=2");
  const Result dpo = simulate(job + "training.objective=dpo");
  CHECK(dpo.step_time / plain.step_time == doctest::Approx(4.0 / 3).epsilon(0.03));
  CHECK(dpo.memory.weights / plain.memory.weights == about(2));
}

TEST_CASE("loader workers hide their time until they are the slower side") {
  const std::string job =
      "model=resnet-50 cluster.gpu=rtx-3090 cluster.cpu_cores=16 training.micro_batch=100 ";
  const Seconds alone = simulate(job).step_time;
  const std::string loading = job + "data.cpu_per_sample=4ms ";
  CHECK((simulate(loading).step_time - alone).value() == about(0.4));
  CHECK(simulate(loading + "data.workers=1").step_time.value() == about(0.4));
  CHECK(simulate(loading + "data.workers=1").bottleneck == Cause::input);
  CHECK(simulate(loading + "data.workers=12").step_time / alone == about(1));
}

TEST_CASE("a small batch is bound by launches, which a faster GPU does not shorten") {
  const std::string job =
      "model=bert-base training.seq_len=16 training.optimizer=adamw-fused cluster.gpu=";
  CHECK(simulate(job + "a100-sxm-80gb").bottleneck == Cause::launch);
  CHECK(simulate(job + "a100-sxm-80gb").step_time / simulate(job + "rtx-3090").step_time ==
        doctest::Approx(1).epsilon(0.1));
}

TEST_CASE("with a tied embedding, PyTorch 1.8's DDP hides none of its all-reduce") {
  // moyix measured the same loss without NVLink at each length: 82, 84 and 84 ms for GPT-2.
  const auto loss = [](const std::string& settings) {
    const std::string job =
        "model=gpt2 cluster.gpu=rtx-3090 cluster.gpus_per_node=2 training.micro_batch=4 "
        "training.precision=tf32 training.attention=eager " +
        settings;
    return simulate(job + " cluster.nvlink=none").step_time -
           simulate(job + " cluster.nvlink=pairs").step_time;
  };
  const std::string old = "training.legacy_ddp=true ";
  CHECK(loss(old + "training.seq_len=512") / loss(old + "training.seq_len=128") ==
        doctest::Approx(1).epsilon(0.05));
  CHECK(loss("training.seq_len=512") < 0.6 * loss(old + "training.seq_len=512"));
}

}  // namespace stepsim::sim
