#pragma once

#include <string>
#include <vector>

#include "core/cluster.hpp"
#include "core/names.hpp"
#include "core/units.hpp"

namespace stepsim {

/// What was timed. The comments give the values of Reading::variant.
enum class Probe {
  matmul,      ///< "fp32", "tf32", "fp16", "bf16" or "fp8"
  gpu_memory,  ///< "kernel", "plain-kernel" or "memcpy"
  elementwise,
  gpu_adam,
  launch,
  host_to_device,  ///< "pinned" or "pageable", as for the next
  device_to_host,
  peer_copy,   ///< "one-way" or "both-ways", from the first GPU to the second
  collective,  ///< The name of a CollectiveOp
  host_memory,
  cpu_adam,
  disk,  ///< "read" or "write"
  tcp    ///< "stream", or "latency" for one small message one way
};
template <>
inline constexpr auto names<Probe> = spell("matmul", "gpu-memory", "elementwise", "gpu-adam",
                                           "launch", "host-to-device", "device-to-host",
                                           "peer-copy", "collective", "host-memory", "cpu-adam",
                                           "disk", "tcp");

/// `rows` by `depth`, times `depth` by `columns`.
struct MatmulShape {
  int rows = 0;
  int columns = 0;
  int depth = 0;
  bool operator==(const MatmulShape&) const = default;
};

/// One timed piece of work, from our probes or from another tool's log.
struct Reading {
  Probe probe = Probe::matmul;
  std::string variant;
  int node = 0;           ///< Where it ran, or the first of those that took part.
  int nodes = 1;          ///< That took part.
  std::vector<int> gpus;  ///< Of each node, all working at once.
  int threads = 0;        ///< Of a probe on the CPU.
  /// For each GPU: what a copy moves one way, a kernel reads and writes, or nccl-tests calls size.
  Bytes bytes;
  MatmulShape shape;
  bool overlapped = false;  ///< A collective beside a matrix product, or that product.

  Seconds time;       ///< The median.
  double spread = 0;  ///< The standard deviation over the median; zero where it is not known.
  std::string source;
  int setup = 0;  ///< An index into Profile::setups, where there are any.
};

/// What one tool's output said, whether or not stepsim has a use for it.
struct LogRecord {
  std::string source;
  std::string kind;   ///< "nccl-tests"
  std::string facts;  ///< A JSON object.
  bool operator==(const LogRecord&) const = default;
};

/// A probe or check that could not be made.
struct LeftOut {
  std::string what;
  std::string reason;
};

/// What is known of one real machine.
struct Profile {
  Cluster cluster;                      ///< Only what was found is stated.
  std::vector<std::string> node_names;  ///< Indexed by Reading::node.
  std::vector<Reading> readings;
  std::vector<std::string> warnings;
  std::vector<LeftOut> left_out;
  std::vector<LogRecord> logs;
  /// Where readings were taken with the hardware in several states: what each adds to `cluster`.
  std::vector<Cluster> setups;
};

}  // namespace stepsim
