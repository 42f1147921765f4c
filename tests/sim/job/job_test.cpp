#include "sim/job/job.hpp"

#include <doctest/doctest.h>

#include "core/error.hpp"
#include "tests/support/scenarios.hpp"

namespace stepsim::sim {
namespace {

using workload::DType;

Job job_of(const std::string& settings) {
  return prepare(tests::scenario_of("model=llama-2-7b cluster.gpu=a100-sxm-80gb " + settings),
                 Batch::usual);
}

std::string refusal(const std::string& settings) {
  try {
    (void)job_of(settings);
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

}  // namespace

TEST_CASE("defaults follow the GPU, the model and the number of GPUs") {
  CHECK(job_of("").training().strategy == Strategy::single);
  CHECK(job_of("cluster.nodes=2").training().strategy == Strategy::ddp);
  CHECK(job_of("").training().precision == Precision::bf16);
  CHECK(job_of("cluster.gpu=t4").training().precision == Precision::fp16);
  CHECK(job_of("model=llama-3-8b").training().seq_len == 2048);
  CHECK(job_of("model=bert-base").training().seq_len == 512);
  CHECK(job_of("model=resnet-50").training().image_size == 224);
  CHECK(job_of("training.peft.rank=4").training().peft.method == PeftMethod::lora);
}

TEST_CASE("a key that does not apply is not assumed") {
  CHECK_FALSE(job_of("").training().bucket_size.has_value());
  CHECK_FALSE(job_of("").training().image_size.has_value());
  CHECK_FALSE(job_of("model=resnet-50").training().attention.has_value());
  CHECK(job_of("cluster.gpus_per_node=2").training().bucket_size.assumed());
}

TEST_CASE("the Trainer's --bf16 means another thing under each strategy") {
  const std::string amp = "cluster.gpus_per_node=2 training.precision=bf16-amp training.strategy=";
  CHECK(job_of(amp + "ddp").recipe.weights == DType::fp32);
  CHECK(job_of(amp + "ddp").recipe.autocast);
  CHECK_FALSE(job_of(amp + "dp").recipe.autocast);
  CHECK(job_of(amp + "zero2").recipe.weights == DType::half);
  CHECK(job_of(amp + "fsdp").has_master_weights());
}

TEST_CASE("a stated key that changes nothing gets a note") {
  const std::string fsdp = "cluster.gpus_per_node=2 training.strategy=fsdp ";
  CHECK(job_of(fsdp).notes.empty());
  CHECK(job_of(fsdp + "training.bucket_size=1GB training.target_len=64").notes ==
        std::vector<std::string>{"bucket_size has no effect under fsdp.",
                                 "target_len has no effect on this model."});
}

TEST_CASE("impossible jobs are refused, with the way out") {
  CHECK(refusal("cluster.gpus_per_node=2 training.strategy=single") ==
        "training.strategy: single runs on one GPU, and the cluster has 2\n"
        "  use ddp, or set cluster.gpus_per_node and cluster.nodes to 1");
  CHECK(refusal("cluster.nodes=2 training.strategy=dp") ==
        "training.strategy: dp runs in one process, so it cannot span 2 nodes\n  use ddp");
  CHECK(refusal("cluster.gpus_per_node=8 training.strategy=hsdp training.shard_group=6") ==
        "training.shard_group: groups of 6 do not divide the job's 8 GPUs\n"
        "  the nearest smaller size that does is 4");
  CHECK(refusal("training.quantization=nf4") ==
        "training.quantization: quantized weights are frozen, which leaves nothing to train\n"
        "  add adapters with --lora (training.peft.method: lora)");
  CHECK(refusal("training.strategy=fsdp training.offload.optimizer=nvme") ==
        "training.offload.optimizer: FSDP does not offload to NVMe\n  use cpu, or "
        "training.strategy: zero3");
  CHECK(refusal("training.precision=fp8")
            .starts_with("training.precision: a100-sxm-80gb has no fp8 units"));
}

TEST_CASE("uneven texts: the usual batch sets the time, and the longest the memory") {
  const std::string job = "model=llama-2-7b cluster.gpu=a100-sxm-80gb training.peft.method=lora ";
  const Result uneven =
      tests::simulate(job + "data.padding=longest data.lengths.mean=300 data.lengths.max=1500");
  CHECK(uneven.step_time == tests::simulate(job + "training.seq_len=300").step_time);
  CHECK(uneven.memory.allocated == tests::simulate(job + "training.seq_len=1500").memory.allocated);
  CHECK(job_of("data.padding=longest data.lengths.mean=300 training.micro_batch=8").recipe.seq_len >
        400);
}

TEST_CASE("an epoch is whole steps, and gets no shorter where every rank reads every sample") {
  const std::string job =
      "model=gpt2 cluster.gpu=t4 cluster.gpus_per_node=4 training.micro_batch=2 data.samples=81 "
      "data.epochs=3 ";
  const Result sharded = tests::simulate(job);
  CHECK(sharded.epoch_time.value() / sharded.step_time == doctest::Approx(11));
  CHECK(sharded.run_time.value() / sharded.step_time == doctest::Approx(33));
  CHECK(tests::simulate(job + "data.sharded=false").epoch_time.value() / sharded.step_time ==
        doctest::Approx(41));
}

}  // namespace stepsim::sim
