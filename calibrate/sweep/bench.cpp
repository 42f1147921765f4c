#include "calibrate/sweep/bench.hpp"

#include <algorithm>

namespace stepsim::calibrate {

Inventory inventory_of(const Message& description) {
  const std::vector<double> free = description.numbers("free");
  return {.name = description.text("name"),
          .cores = std::max(1, description.number<int>("cores")),
          .ram = Bytes{description.number("ram")},
          .has_disk = description.number("disk") != 0,
          .capabilities = description.numbers<int>("capabilities"),
          .free_memory = Bytes{free.empty() ? 0 : *std::ranges::min_element(free)}};
}

Inventory in_common(const std::vector<Inventory>& nodes) {
  Inventory common = nodes.at(0);
  for (const Inventory& node : nodes) {
    common.cores = std::min(common.cores, node.cores);
    common.ram = std::min(common.ram, node.ram);
    common.free_memory = std::min(common.free_memory, node.free_memory);
    common.capabilities.resize(std::min(common.capabilities.size(), node.capabilities.size()));
    for (std::size_t gpu = 0; gpu < common.capabilities.size(); ++gpu) {
      common.capabilities[gpu] = std::min(common.capabilities[gpu], node.capabilities[gpu]);
    }
  }
  return common;
}

Message request_for(const Reading& reading) {
  Message request;
  request.set("probe", std::string(name_of(reading.probe)))
      .set("variant", reading.variant)
      .set("gpus", reading.gpus)
      .set("bytes", reading.bytes.value());
  if (reading.threads > 0) request.set("threads", reading.threads);
  if (reading.shape.rows > 0) {
    request.set("rows", reading.shape.rows)
        .set("columns", reading.shape.columns)
        .set("depth", reading.shape.depth);
  }
  if (reading.probe == Probe::matmul) request.set("precision", reading.variant);
  return request;
}

}  // namespace stepsim::calibrate
