#include <doctest/doctest.h>

#include <fstream>
#include <sstream>

#include "core/names.hpp"
#include "core/quantity_text.hpp"
#include "core/words.hpp"
#include "report/answers.hpp"
#include "report/bottleneck.hpp"
#include "report/key_reference.hpp"

using namespace stepsim;
using namespace stepsim::report;

namespace {

/// A step of 2 s on two GPUs, of which `bottleneck` takes 1.5 s and compute the rest.
Result made_up(Cause bottleneck, Strategy strategy = Strategy::ddp) {
  Result result{.step_time = Seconds{2},
                .step_time_range = {Seconds{1.8}, Seconds{2.5}},
                .global_batch = 8,
                .samples_per_second = 4,
                .tokens_per_second = 4096,
                .epoch_time = Seconds{5400},
                .memory = {.allocated = 10 * gib,
                           .reserved = 11 * gib,
                           .device = 12 * gib,
                           .range = {12 * gib, 12 * gib},
                           .needed = 11.5 * gib,
                           .capacity = 24 * gib,
                           .host = 3 * gib,
                           .weights = 2 * gib,
                           .optimizer = 5 * gib},
                .model = {1.5e9, 1.5e9},
                .bottleneck = bottleneck,
                .gpu_busy = Seconds{0.5},
                .mfu = 0.125};
  result.breakdown[Cause::compute] = Seconds{0.5};
  result.breakdown[bottleneck] += Seconds{1.5};
  result.traffic[bottleneck] = 6 * gib;
  result.scenario.model = std::make_shared<ModelConfig>(ModelConfig{"toy"});
  result.scenario.cluster.gpu = {Gpu{.name = "rtx-3090"}};
  result.scenario.cluster.gpus_per_node = 2;
  result.scenario.training.strategy = strategy;
  result.scenario.training.precision = Precision::bf16;
  return result;
}

std::string first_line(const Result& result) {
  return split(result_text(result, Colour::off), "\n").front();
}

}  // namespace

TEST_CASE("quantities are printed to three digits, in a unit that suits") {
  CHECK(text_of(Seconds{0.41234}) == "412 ms");
  CHECK(text_of(Seconds{0.99996}) == "1.00 s");
  CHECK(text_of(Seconds{5400}) == "1.50 h");
  CHECK(text_of(Seconds{864000}) == "10 days");
  CHECK(text_of(24564 * mib) == "24.0 GiB");
  CHECK(bits_text(BytesPerSecond{12.5e9}) == "100 Gbit/s");
  CHECK(number_text(1234567.8) == "1,234,568");
  CHECK(count_text(6738415616) == "6.74 billion");
}

TEST_CASE("the whole answer") {
  Result result = made_up(Cause::pcie);
  result.notes = {"A note."};
  result.doubt = {"the bus", "time a copy"};
  CHECK(result_text(result, Colour::off) ==
        R"(A step takes 2 s on 2 x rtx-3090, and the job fits in 11.5 GiB of the GPU's 24 GiB.

  Job         toy, 1.50 billion parameters, ddp, bf16
  Step time   2 s (likely 1.80 s to 2.50 s) for 8 samples
  Throughput  4 samples/s, 4,096 tokens/s, 12% of peak FLOP/s (MFU)
  Epoch time  1.50 h
  GPU memory  12 GiB of 24 GiB: fits, with 12.5 GiB to spare
              the job needs 11.5 GiB; the rest is cache that PyTorch can give up
              PyTorch reserves 11 GiB and allocates 10 GiB
              2 GiB weights, 5 GiB optimizer, 3 GiB activations, gradients and buffers
  Host RAM    3 GiB needed on each node

Where the time goes
  pcie       1.50 s   75%  ###############  waiting for PCIe
  compute    500 ms   25%  #####            kernels running on the GPU

Bottleneck: pcie
  75% of the step is spent waiting for PCIe: each GPU moves 6 GiB a step over it. Under ddp the GPUs
  average all gradients once a step. The GPU has nothing to compute 75% of the time.

Least certain: the bus
  To measure it, time a copy. Any real run, given as in --observed 1.9s, narrows the range.

Notes
  - A note.

Assumed (state yours in the file, or with --set SECTION.KEY=VALUE)
  cluster   nodes=1
  training  framework=hf-trainer objective=supervised offload.optimizer=none offload.params=none
            offload.activations=none micro_batch=1 grad_accum=1 checkpointing=none optimizer=adamw
            quantization=none compile=false
  data      cpu_per_sample=0s host_per_sample=0s
)");
}

TEST_CASE("the first sentence says whether the job fits") {
  Result result = made_up(Cause::compute);
  result.memory.device = 24 * gib;
  CHECK(first_line(result) ==
        "A step takes 2 s on 2 x rtx-3090, and the job fits in 11.5 GiB of the GPU's 24 GiB.");
  CHECK(result_text(result, Colour::off).find("cache will fill the GPU") != std::string::npos);

  result.memory.device = 12 * gib;
  result.memory.range = {11 * gib, 25 * gib};
  CHECK(
      first_line(result) ==
      "A step takes 2 s on 2 x rtx-3090, but memory is borderline: it needs about 11.5 GiB of the "
      "GPU's 24");

  result.scenario.cluster.ram = 2 * gib;
  result.fits_host = false;
  CHECK(
      first_line(result) ==
      "The job does not fit on 2 x rtx-3090: it needs 3 GiB of host RAM on a node that has 2 GiB.");

  result.memory.device = result.memory.needed = 30 * gib;
  result.memory.range = {28 * gib, 32 * gib};
  result.fits_gpu = false;
  CHECK(first_line(result) ==
        "The job does not fit on 2 x rtx-3090: it needs 30 GiB on a GPU that has 24 GiB.");

  result = made_up(Cause::compute);
  result.scenario.data.padding = Padding::longest;
  CHECK(first_line(result).starts_with("A step takes at most 2 s"));
}

TEST_CASE("the bottleneck says what is waited for, and why") {
  CHECK(bottleneck_text(made_up(Cause::pcie, Strategy::dp))
            .find("copies all weights, frozen ones too") != std::string::npos);

  Result mostly_compute = made_up(Cause::nvlink);
  std::swap(mostly_compute.breakdown[Cause::compute], mostly_compute.breakdown[Cause::nvlink]);
  mostly_compute.bottleneck = Cause::compute;
  CHECK(bottleneck_text(mostly_compute) ==
        "The GPU's own work takes 75% of the step. Another 25% of the step is spent waiting for "
        "NVLink: each GPU moves 6 GiB a step over it. Under ddp the GPUs average all gradients "
        "once a step.");

  Result slow_network = made_up(Cause::network, Strategy::zero3);
  slow_network.scenario.cluster.network.kind = NetworkKind::ethernet;
  slow_network.scenario.cluster.network.speed = BytesPerSecond{125e6};
  CHECK(
      bottleneck_text(slow_network) ==
      "75% of the step is spent waiting for the network between the nodes (1 Gbit/s ethernet): "
      "each GPU moves 6 GiB a step over it. "
      "Under zero3 each GPU keeps only a share of the weights, so it fetches the rest in every "
      "pass: accumulation repeats that traffic, "
      "and only a larger micro-batch dilutes it. The GPU has nothing to compute 75% of the time.");

  Result host_bound = made_up(Cause::input);
  host_bound.scenario.data.host_per_sample = Seconds{0.0112};
  host_bound.gpu_busy = Seconds{0.1};
  CHECK(bottleneck_text(host_bound) ==
        "75% of the step is spent waiting for input: the training process itself spends 11.2 ms of "
        "CPU time on each sample. No faster GPU, "
        "link or extra loader worker helps; speed that code up, or move it into the loader. The "
        "GPU has nothing to compute 95% of the time.");
}

TEST_CASE("every cause and strategy stays within 100 columns, and is in colour only if asked") {
  for (std::size_t cause = 0; cause < cause_count; ++cause) {
    for (std::size_t strategy = 0; strategy < names<Strategy>.size(); ++strategy) {
      const Result result = made_up(static_cast<Cause>(cause), static_cast<Strategy>(strategy));
      const std::string text = result_text(result, Colour::off);
      std::size_t widest = 0;
      for (const std::string& line : split(text, "\n")) widest = std::max(widest, line.size());
      CHECK(widest <= 100);
      CHECK(text.find('\033') == std::string::npos);
      CHECK(result_text(result, Colour::on).starts_with("\033[1mA step"));
    }
  }
}

TEST_CASE("a last cell that cannot wrap within the page moves below its row") {
  Page page(Colour::off);
  page.table({{"1", std::string(70, 'a'), std::string(30, 'b')}});
  CHECK(page.text() == "  1  " + std::string(70, 'a') + "\n     " + std::string(30, 'b') + '\n');
}

TEST_CASE("every key has a default, or a rule for one") {
  for (const KeyEntry& key : key_entries()) CHECK_MESSAGE(!key.fallback.empty(), key.name);
}

TEST_CASE("docs/scenario.md holds the current keys") {
  std::ostringstream page;
  page << std::ifstream("docs/scenario.md").rdbuf();
  CHECK_MESSAGE(page.str().ends_with(keys_markdown()),
                "replace its tables with the output of `stepsim list keys --markdown`");
}
