#include "calibrate/nodes/connection.hpp"

#include <fmt/format.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <memory>

#include "calibrate/stopwatch.hpp"
#include "core/error.hpp"

namespace stepsim::calibrate {
namespace {

constexpr std::size_t longest_message = 1 << 16;
constexpr std::size_t filler_block = 1 << 20;

/// A null `host` gives the addresses that stand for all of this machine's.
std::shared_ptr<addrinfo> addresses(const char* host, int port) {
  const addrinfo hints{.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  if (getaddrinfo(host, std::to_string(port).c_str(), &hints, &list) != 0) return nullptr;
  return {list, freeaddrinfo};
}

Descriptor socket_for(const addrinfo& address) {
  return Descriptor(socket(address.ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
}

template <class Value>
void set_option(const Descriptor& socket, int level, int option, Value value) {
  setsockopt(socket.get(), level, option, &value, sizeof value);
}

bool is_ready(const Descriptor& socket, short event) {
  pollfd entry{socket.get(), event, 0};
  return poll(&entry, 1, 100) > 0;
}

bool may_retry() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

Connection::Connection(Descriptor socket, Waiting waiting)
    : socket_(std::move(socket)), waiting_(std::move(waiting)) {
  set_option(socket_, IPPROTO_TCP, TCP_NODELAY, 1);
}

std::optional<Connection> Connection::to(const std::string& host, int port,
                                         const Waiting& waiting) {
  const auto list = addresses(host.c_str(), port);
  for (const addrinfo* address = list.get(); address; address = address->ai_next) {
    Descriptor socket = socket_for(*address);
    set_option(socket, SOL_SOCKET, SO_SNDTIMEO, timeval{3, 0});  // A firewall may never answer.
    if (connect(socket.get(), address->ai_addr, address->ai_addrlen) == 0) {
      return Connection(std::move(socket), waiting);
    }
  }
  return std::nullopt;
}

void Connection::wait_until(short event, Seconds limit) const {
  const Stopwatch watch;
  while (!is_ready(socket_, event)) {
    if (waiting_) waiting_();
    if (watch.elapsed() > limit) throw Disconnected();
  }
}

void Connection::send_all(const char* data, std::size_t size, Seconds limit) {
  while (size > 0) {
    const ssize_t sent = ::send(socket_.get(), data, size, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent >= 0) {
      data += sent;
      size -= sent;
    } else if (may_retry()) {
      wait_until(POLLOUT, limit);
    } else {
      throw Disconnected();
    }
  }
}

std::size_t Connection::receive_some(char* data, std::size_t size, Seconds limit) {
  while (true) {
    const ssize_t received = recv(socket_.get(), data, size, MSG_DONTWAIT);
    if (received > 0) return received;
    if (received == 0 || !may_retry()) throw Disconnected();
    wait_until(POLLIN, limit);
  }
}

void Connection::send(const probes::Message& message, Seconds limit) {
  const std::string line = message.line();
  send_all(line.data(), line.size(), limit);
}

// A byte at a time, since filler may follow.
probes::Message Connection::receive(Seconds limit) {
  std::string line;
  for (char letter = 0; receive_some(&letter, 1, limit), letter != '\n'; line += letter) {
    if (line.size() > longest_message) throw Disconnected();
  }
  return probes::Message(line);
}

void Connection::send_filler(std::size_t size, Seconds limit) {
  filler_.resize(filler_block);
  for (; size > 0; size -= std::min(size, filler_block)) {
    send_all(filler_.data(), std::min(size, filler_block), limit);
  }
}

void Connection::receive_filler(std::size_t size, Seconds limit) {
  filler_.resize(filler_block);
  while (size > 0) size -= receive_some(filler_.data(), std::min(size, filler_block), limit);
}

Listener::Listener(const std::string& host, int port) {
  // A host's own name may stand for loopback on that host alone, so it is no address to listen on.
  const bool loopback = host == "localhost" || host == "::1" || host.starts_with("127.");
  const auto own = addresses(host.c_str(), port);
  const auto list = loopback ? own : addresses(nullptr, port);
  std::string why = "no such host is known";
  for (const addrinfo* address = list.get(); own && address; address = address->ai_next) {
    // Where the host has an address of IPv6 first, that socket serves IPv4 too.
    if (address->ai_family != own->ai_family) continue;
    socket_ = socket_for(*address);
    set_option(socket_, SOL_SOCKET, SO_REUSEADDR, 1);
    if (bind(socket_.get(), address->ai_addr, address->ai_addrlen) == 0 &&
        listen(socket_.get(), SOMAXCONN) == 0) {
      return;
    }
    why = std::strerror(errno);
  }
  throw InputError("", fmt::format("rank 0 cannot listen at {}:{}: {}", host, port, why),
                   "give every rank --rendezvous HOST:PORT, with the first node and a free port");
}

std::optional<Connection> Listener::accept(const Waiting& waiting) const {
  if (!is_ready(socket_, POLLIN)) return std::nullopt;
  Descriptor socket(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!socket) return std::nullopt;
  return Connection(std::move(socket), waiting);
}

}  // namespace stepsim::calibrate
