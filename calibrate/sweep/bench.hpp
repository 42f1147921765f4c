#pragma once

#include <string>
#include <vector>

#include "core/profile.hpp"
#include "probes/protocol.hpp"

namespace stepsim::calibrate {

using probes::Message;

struct Order {
  int node = 0;
  Message request;
};

/// The machine that is being measured: all that the sweeps know of the world.
class Bench {
 public:
  virtual ~Bench() = default;

  [[nodiscard]] virtual int nodes() const = 0;

  /// Carries out `orders` side by side, and gives their answers (probes/protocol.hpp). Two more
  /// statuses can come: `hung` after `limit`, and `gone` from a node that is no longer there.
  [[nodiscard]] virtual std::vector<Message> ask(const std::vector<Order>& orders,
                                                 Seconds limit) = 0;

  /// Since the measuring began.
  [[nodiscard]] virtual Seconds now() const = 0;
};

/// A node's answer to `probe=describe`.
struct Inventory {
  std::string name;
  int cores = 1;
  Bytes ram;
  bool has_disk = false;          ///< The user named a folder.
  std::vector<int> capabilities;  ///< Of each GPU: 86 for compute capability 8.6.
  Bytes free_memory;              ///< Of the fullest GPU.
};

[[nodiscard]] Inventory inventory_of(const Message& description);

/// What every one of `nodes` has.
[[nodiscard]] Inventory in_common(const std::vector<Inventory>& nodes);

/// Asks for the work that `reading` describes.
[[nodiscard]] Message request_for(const Reading& reading);

}  // namespace stepsim::calibrate
