#include "commands/found_gpus.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <tuple>

#include "formats/catalog.hpp"
#include "formats/gpu.hpp"

namespace stepsim::commands {
namespace {

using calibrate::FoundGpu;

Gpu catalog_gpu(const formats::Catalog::Row& row) {
  const formats::Node name(row.name);
  return formats::read_gpu({name, "cluster.gpu"});
}

Architecture architecture_of(int capability) {
  if (capability >= 100) return Architecture::blackwell;
  if (capability >= 90) return Architecture::hopper;
  if (capability == 89) return Architecture::ada;
  if (capability >= 80) return Architecture::ampere;
  if (capability == 75) return Architecture::turing;
  return capability >= 70 ? Architecture::volta : Architecture::pascal;
}

Market market_of(const std::string& name) {
  const auto has = [&](const char* word) { return name.find(word) != std::string::npos; };
  if (has("GeForce") || has("TITAN")) return Market::geforce;
  return has("RTX") || has("Quadro") ? Market::workstation : Market::datacenter;
}

int sms_of(const FoundGpu& found) {
  const bool narrow = found.capability == 60 || (found.capability >= 70 && found.capability <= 80);
  return found.cuda_cores / (narrow ? 64 : 128);
}

Gpu nearest_to(const FoundGpu& found) {
  // The chips with HBM have compute capabilities of their own, and other tensor cores.
  const bool hbm = found.capability < 110 && (found.capability % 10 == 0 || found.capability > 100);
  const auto distance = [&](const Gpu& gpu) {
    return std::tuple(gpu.architecture != architecture_of(found.capability),
                      (gpu.memory_kind == MemoryKind::hbm) != hbm,
                      gpu.market != market_of(found.name),
                      !found.nvlinks.empty() && gpu.nvlink == NvlinkKind::none,
                      gpu.coherent_host_link > BytesPerSecond{},
                      sms_of(found) > 0 ? std::abs(gpu.sms - sms_of(found)) : 0,
                      std::abs((gpu.memory - found.memory).value()));
  };
  std::vector<Gpu> all;
  all.reserve(formats::gpu_catalog().rows().size());
  for (const auto& row : formats::gpu_catalog().rows()) all.push_back(catalog_gpu(row));
  return *std::ranges::min_element(all, {}, distance);
}

Gpu described(const FoundGpu& found) {
  Gpu gpu = nearest_to(found);
  gpu.name = found.name;
  gpu.market = market_of(found.name);
  if (const int sms = sms_of(found); sms > 0) {
    for (FlopsPerSecond* rate : {&gpu.fp32, &gpu.tf32, &gpu.fp16, &gpu.fp8, &gpu.measured_fp16}) {
      *rate = FlopsPerSecond{1e9 * std::round(rate->value() / 1e9 * sms / gpu.sms)};
    }
    gpu.sms = sms;
  }
  if (found.memory > Bytes{}) gpu.memory = found.memory;
  if (found.memory_speed > BytesPerSecond{}) {
    gpu.memory_speed = found.memory_speed;
    gpu.measured_memory_speed = {};
  }
  if (found.state.default_power_limit > Watts{}) gpu.power = found.state.default_power_limit;
  if (found.nvlinks.empty() && found.nvlinks_down == 0) {
    gpu.nvlink = NvlinkKind::none;
    gpu.nvlink_speed = {};
  }
  return gpu;
}

Gpu model_of(const FoundGpu& found) {
  const formats::Catalog::Row* row = formats::gpu_catalog().find(found.name);
  if (!row) return described(found);
  Gpu gpu = catalog_gpu(*row);
  // One name may cover cards of two sizes. ECC and drivers change the size by less than this.
  if (found.memory > Bytes{} && std::abs(found.memory / gpu.memory - 1) > 0.08) {
    gpu.name = found.name;
    gpu.memory = found.memory;
  }
  return gpu;
}

}  // namespace

std::vector<Gpu> gpu_models(const calibrate::System& system) {
  std::vector<Gpu> models;
  for (const FoundGpu& found : system.gpus) {
    if (found.capability == 0 && !formats::gpu_catalog().find(found.name)) return {};
    models.push_back(model_of(found));
  }
  return models;
}

}  // namespace stepsim::commands
