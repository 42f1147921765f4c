#include <doctest/doctest.h>

#include "formats/catalog.hpp"
#include "formats/gpu.hpp"
#include "tests/formats/reading.hpp"

using namespace stepsim;
using namespace stepsim::formats;

namespace {

Cluster cluster(const std::string& assignment) { return job({"cluster." + assignment}).cluster(); }
Training training(const std::string& assignment) {
  return job({"training." + assignment}).scenario().training;
}
Gpu gpu(const std::string& value) { return cluster("gpu=" + value).gpu->front(); }

}  // namespace

TEST_CASE("100 gigabits are 12.5 gigabytes, however they are typed") {
  for (const std::string speed :
       {"100Gbit/s", "100 Gbps", "100gbps", "100GbE", "100Gb/s", "100 GBIT/S", "100Gbit",
        "1e11bit/s", "12.5GB/s", "12.5 GBps", "12500MB/s", "100_000 Mbps"}) {
    CAPTURE(speed);
    CHECK(cluster("network.speed=" + speed).network.speed->value() == 12.5e9);
  }
}

TEST_CASE("a rate that could be bits or bytes is asked about") {
  const std::string start = "--set: cluster.network.speed: ";
  CHECK(refusal_of_change("cluster.network.speed=100MB") ==
        start + "\"100MB\" is a size, not a rate\n  did you mean \"100MB/s\" or \"100Mbit/s\"?");
  for (const std::string speed : {"100gb/s", "100GB/S", "100GBPS", "100G"}) {
    CHECK(refusal_of_change("cluster.network.speed=" + speed) ==
          start + quote(speed) +
              " could be bits or bytes\n  did you mean \"100GB/s\" or \"100Gbit/s\"?");
  }
  CHECK(refusal_of_change("cluster.network.speed=100") ==
        start + "100 has no unit\n  did you mean \"100GB/s\" or \"100Gbit/s\"?");
}

TEST_CASE("sizes, times and powers") {
  CHECK(cluster("ram=24GiB").ram->value() == 24.0 * 1024 * 1024 * 1024);
  CHECK(cluster("ram=1.5 tb").ram->value() == 1.5e12);
  CHECK(cluster("gpu_memory_in_use=0").gpu_memory_in_use->value() == 0);
  CHECK(cluster("network.latency=5us").network.latency->value() == 5e-6);
  CHECK(cluster("network.latency=5 \u00b5s").network.latency->value() == 5e-6);
  CHECK(cluster("network.latency=2MIN").network.latency->value() == 120);
  CHECK(cluster("power_limit=0.25kW").power_limit->value() == 250);
  CHECK(job({"collective={op: all-reduce, bytes: 1024}"}).collective().bytes->value() == 1024);

  CHECK(refusal_of_change("cluster.ram=64") ==
        "--set: cluster.ram: 64 has no unit\n  did you mean \"64GiB\" or \"64MiB\"?");
  CHECK(refusal_of_change("cluster.ram=64G") ==
        "--set: cluster.ram: \"64G\" has only half a unit\n  did you mean \"64GiB\" or \"64GB\"?");
  CHECK(refusal_of_change("cluster.ram=1,5TB") ==
        "--set: cluster.ram: \"1,5TB\" is not a number with a unit\n  write it as in 24GiB or "
        "1.5MiB");
  CHECK(refusal_of_change("cluster.ram=-1GB") ==
        "--set: cluster.ram: \"-1GB\" is too small\n  the least is 1MB");
  CHECK(refusal_of_change("cluster.power_limit=3ms") ==
        "--set: cluster.power_limit: \"3ms\" is not a power\n  the units are W and kW");
}

TEST_CASE("numbers, booleans and choices") {
  CHECK(*training("max_live_parameters=1e9").max_live_parameters == 1e9);
  CHECK(*training("micro_batch='8'").micro_batch == 8);
  CHECK(*training("compile=Yes").compile);
  CHECK(training("strategy=ZeRO-3").strategy == Strategy::zero3);
  CHECK(training("precision=BF16_AMP").precision == Precision::bf16_amp);
  CHECK(training("checkpointing=true").checkpointing == Checkpointing{1, false});
  CHECK(training("checkpointing=0.5").checkpointing == Checkpointing{0.5, false});
  CHECK(training("checkpointing=Selective").checkpointing == Checkpointing{1, true});
  CHECK(training("peft=lora").peft.method == PeftMethod::lora);
  CHECK(training("offload=none").offload.params.stated());
  CHECK(training("peft={method: lora, targets: 'q_proj, v_proj'}").peft.targets ==
        std::vector<std::string>{"q_proj", "v_proj"});
  CHECK(cluster("pcie=[PCIe 4.0 x16, gen3x4]").pcie == std::vector<PcieSlot>{{4, 16}, {3, 4}});
  CHECK(cluster("nvlink=[[0,1],[2,3]]").nvlink == Nvlink{NvlinkKind::pairs, {{0, 1}, {2, 3}}});

  const std::string batch = "--set: training.micro_batch: ";
  CHECK(refusal_of_change("training.micro_batch=0") == batch + "0 is too small\n  the least is 1");
  CHECK(refusal_of_change("training.micro_batch=1e12") ==
        batch + "1000000000000 is too large\n  the most is 10000000");
  CHECK(refusal_of_change("training.micro_batch=2.5") ==
        batch + "2.5 is not a whole number\n  did you mean 2 or 3?");
  CHECK(refusal_of_change("training.micro_batch=[4]") ==
        batch +
            "a list is not a number\n  write plain digits without commas or a suffix, as in 2048, "
            "0.5 or 1e9");
  CHECK(refusal_of_change("training.micro_batch=") ==
        batch + "has no value\n  give one, or null to remove the key");
  CHECK(refusal_of_change("training.compile=maybe") ==
        "--set: training.compile: \"maybe\" is neither true nor false\n  write true or false");
  CHECK(refusal_of_change("training.objective=dop") ==
        "--set: training.objective: \"dop\" is not a known value\n  did you mean \"dpo\"?\n  the "
        "values are supervised, dpo");
  CHECK(refusal_of_change("cluster.pcie=4.0x12") ==
        "--set: cluster.pcie: \"4.0x12\" is not a PCIe slot\n  write its generation (1 to 6) and "
        "lanes (1, 2, 4, 8 or 16), as in 4.0x16");
  CHECK(refusal_of_change("cluster.nvlink=[0,1]") ==
        "--set: cluster.nvlink: a bridge joins two GPUs\n  write a list of pairs, as in "
        "[[0,1],[2,3]]");
}

TEST_CASE("GPUs are found by the names that people type") {
  for (const char* name : {"4090", "RTX 4090", "rtx4090", "rtx_4090", "NVIDIA GeForce RTX 4090"})
    CHECK(gpu(name).name == "rtx-4090");
  CHECK(gpu("3090 Ti").name == "rtx-3090ti");
  CHECK(gpu("A6000").name == "rtx-a6000");
  CHECK(gpu("A100 PCIe 80 GB").name == "a100-pcie-80gb");
  CHECK(gpu("80GB SXM4 A100").name == "a100-sxm-80gb");

  CHECK(refusal_of_change("cluster.gpu=RTX 6000") ==
        "--set: cluster.gpu: \"RTX 6000\" could be more than one GPU\n  write one of: "
        "quadro-rtx-6000, rtx-6000-ada, rtx-pro-6000");
  CHECK(refusal_of_change("cluster.gpu=rtx-4091") ==
        "--set: cluster.gpu: \"rtx-4091\" is not a known GPU\n  did you mean \"rtx-4090\"?\n"
        "  `stepsim list gpus` shows them all; or describe yours, as in {like: rtx-4090, memory: "
        "48GiB}");
  CHECK(job({"cluster.gpu=H100"}).notes() ==
        std::vector<std::string>{"\"H100\" is taken to be h100-sxm, not h100-pcie or h100-nvl."});
  CHECK(job({"cluster.gpu=4090"}).notes().empty());
}

TEST_CASE("every name and alias of a catalog leads to its own row") {
  for (const Catalog* catalog : {&gpu_catalog(), &machine_catalog(), &model_catalog()}) {
    REQUIRE(catalog->rows().size() > 10);
    for (const Catalog::Row& row : catalog->rows()) {
      CHECK(catalog->find(row.name)->name == row.name);
      for (const std::string& alias : row.aliases) CHECK(catalog->find(alias)->name == row.name);
    }
  }
}

TEST_CASE("a GPU of the user's own") {
  const Gpu plain = gpu("rtx-4090");
  const Gpu own = gpu("{like: 4090, memory: 48GiB, memory_speed: 2016GB/s}");
  CHECK(own.name == "custom rtx-4090");
  CHECK(own.memory == 48 * gib);
  CHECK(own.fp16 == plain.fp16);
  CHECK(own.measured_memory_speed == 2 * plain.measured_memory_speed);  // The 4090 has 1008 GB/s.
  CHECK(read_gpu({gpu_node(own)}) == own);
  CHECK(job({"cluster.gpu.memory=48GiB"}).cluster().gpu->front().memory == 48 * gib);

  CHECK(refusal_of_change("cluster.gpu={like: 4090, memroy: 48GiB}") ==
        "--set: cluster.gpu.memroy: is not a key of a GPU\n  did you mean \"memory\"?");
  CHECK(refusal_of_change("cluster.gpu={architecture: ada, market: geforce, sms: 60, power: 200W, "
                          "memory: 12GiB}") ==
        "--set: cluster.gpu: a GPU of your own lacks memory_kind, memory_speed, l2_cache, fp32, "
        "fp16, pcie_generation\n"
        "  add them, or start from a known GPU with \"like: rtx-4090\"");
}
