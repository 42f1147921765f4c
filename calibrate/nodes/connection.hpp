#pragma once

#include <cstddef>
#include <optional>
#include <stdexcept>
#include <string>

#include "calibrate/child.hpp"
#include "calibrate/descriptor.hpp"
#include "probes/protocol.hpp"

namespace stepsim::calibrate {

/// The other end has closed, or has kept silent for too long.
struct Disconnected : std::runtime_error {
  Disconnected() : std::runtime_error("the connection was lost") {}
};

/// A TCP connection between two ranks. Every call throws Disconnected after `limit` of silence.
class Connection {
 public:
  Connection(Descriptor socket, Waiting waiting);

  /// One try at each of the host's addresses.
  [[nodiscard]] static std::optional<Connection> to(const std::string& host, int port,
                                                    const Waiting& waiting);

  void send(const probes::Message& message, Seconds limit);
  [[nodiscard]] probes::Message receive(Seconds limit);

  /// Bytes whose values are of no account.
  void send_filler(std::size_t size, Seconds limit);
  void receive_filler(std::size_t size, Seconds limit);

 private:
  void wait_until(short event, Seconds limit) const;
  void send_all(const char* data, std::size_t size, Seconds limit);
  std::size_t receive_some(char* data, std::size_t size, Seconds limit);

  Descriptor socket_;
  Waiting waiting_;
  std::string filler_;
};

class Listener {
 public:
  /// On loopback alone if `host` is that, else on all addresses. Throws InputError.
  Listener(const std::string& host, int port);

  /// Waits a tenth of a second at most.
  [[nodiscard]] std::optional<Connection> accept(const Waiting& waiting) const;

 private:
  Descriptor socket_;
};

}  // namespace stepsim::calibrate
