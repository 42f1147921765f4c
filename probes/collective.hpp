#pragma once

#include <nccl.h>

#include <string>
#include <vector>

#include "probes/task.hpp"

namespace stepsim::probes {

/// What the nodes of a new group meet by, in hexadecimal. The process that made it must be one.
[[nodiscard]] std::string new_group_id();

[[nodiscard]] int nccl_version();

/// This node's GPUs in one NCCL communicator. Ranks count node by node.
class Group {
 public:
  /// `request` gives the `gpus`, and for several `nodes` this `node` and the group's `id`.
  Group(const Message& request, const std::vector<Device*>& devices);
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;
  ~Group();

  [[nodiscard]] bool serves(const Message& request) const;

  /// The part of `device`, which is the group's GPU number `index` on this node.
  [[nodiscard]] Task task(const Message& request, Device& device, int index) const;

 private:
  std::string name_;
  int first_rank_;
  int ranks_;
  std::vector<ncclComm_t> communicators_;
};

}  // namespace stepsim::probes
