#include "calibrate/nodes/nodes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <set>
#include <thread>

#include "core/error.hpp"
#include "core/quantity_text.hpp"

namespace stepsim::calibrate {
namespace {

/// For a message to cross, and for a node to kill its hung probes.
constexpr Seconds grace{20};
/// Rank 0 may be busy with other nodes, or waiting out a hang.
constexpr Seconds longest_silence{900};

struct Arrival {
  Connection connection;
  Message greeting;
};

std::map<int, Arrival> arrivals(const Member& member) {
  const Launch& launch = member.launch;
  const Listener listener(launch.host, launch.port);
  std::map<int, Arrival> ranks;
  const Stopwatch watch;
  while (std::ssize(ranks) + 1 < launch.ranks && watch.elapsed() < member.patience) {
    if (member.waiting) member.waiting();
    std::optional<Connection> connection = listener.accept(member.waiting);
    if (!connection) continue;
    try {
      Message greeting = connection->receive(Seconds{5});
      const int rank = greeting.number<int>("rank");
      if (greeting.text("job") != launch.job || rank < 1 || rank >= launch.ranks ||
          greeting.text("protocol") != probes::protocol_version) {
        continue;
      }
      connection->send(probes::done(), grace);
      ranks.try_emplace(rank, Arrival{std::move(*connection), std::move(greeting)});
    } catch (const Disconnected&) {
      continue;  // It was none of ours.
    }
  }
  return ranks;
}

Connection join(const Member& member) {
  const Launch& launch = member.launch;
  Message greeting;
  greeting.set("job", launch.job).set("rank", launch.rank).set("host", member.host_name);
  greeting.set("gpus", member.sees_gpus ? 1 : 0).set("protocol", probes::protocol_version);
  for (const Stopwatch watch; watch.elapsed() < member.patience;) {
    if (member.waiting) member.waiting();
    try {
      if (auto connection = Connection::to(launch.host, launch.port, member.waiting)) {
        connection->send(greeting, grace);
        if (connection->receive(member.patience).text("status") == "done") {
          return std::move(*connection);
        }
      }
    } catch (const Disconnected&) {
      // The port may still be held by an earlier job.
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  throw InputError("",
                   fmt::format("rank {} found no rank 0 at {}:{} within {}", launch.rank,
                               launch.host, launch.port, text_of(member.patience)),
                   "give every rank --rendezvous HOST:PORT, with the first node and an open port");
}

/// A stream is all its repeats and one byte back; latency is a byte there and back for each repeat.
Seconds exchange(Connection& connection, const Message& request, bool leads) {
  const bool stream = request.text("variant") == "stream";
  const auto repeats = request.number<std::size_t>("repeats");
  const std::size_t size = request.number<std::size_t>("bytes") * (stream ? repeats : 1);
  const Stopwatch watch;
  for (std::size_t round = 0; round < (stream ? 1 : repeats); ++round) {
    if (leads) {
      connection.send_filler(size, grace);
      connection.receive_filler(1, grace);
    } else {
      connection.receive_filler(size, grace);
      connection.send_filler(1, grace);
    }
  }
  return watch.elapsed() / static_cast<double>(stream ? repeats : 2 * repeats);
}

}  // namespace

Nodes::Nodes(Station& own, const Member& member, Profile& profile) : own_(own) {
  if (member.launch.ranks == 1) return;
  std::map<int, Arrival> ranks = arrivals(member);
  std::set<std::string> hosts{member.host_name};
  std::vector<int> absent;
  bool shared = false;
  for (int rank = 1; rank < member.launch.ranks; ++rank) {
    const auto found = ranks.find(rank);
    if (found == ranks.end()) {
      absent.push_back(rank);
      continue;
    }
    const bool is_new = hosts.insert(found->second.greeting.text("host")).second;
    if (!is_new && found->second.greeting.number("gpus") != 0) continue;
    shared = shared || !is_new;
    others_.emplace_back(std::move(found->second.connection));
  }
  if (!absent.empty()) {
    profile.left_out.push_back(
        {fmt::format("rank{} {}", absent.size() > 1 ? "s" : "", fmt::join(absent, ", ")),
         fmt::format("no word came to {}:{} within {}", member.launch.host, member.launch.port,
                     text_of(member.patience))});
  }
  if (shared) {
    profile.warnings.emplace_back(
        "Several ranks ran on one host and were taken for nodes, so they shared its CPU and "
        "crossed no network: start one rank on each node.");
  }
  clock_ = {};
}

template <class Talk>
Message Nodes::with(int node, Talk talk) {
  std::optional<Connection>& connection = others_.at(node - 1);
  try {
    if (connection) return talk(*connection);
  } catch (const Disconnected&) {
    connection.reset();
  }
  return probes::refusal("gone", "it stopped answering");
}

std::vector<Message> Nodes::ask(const std::vector<Order>& orders, Seconds limit) {
  if (const Message& request = orders.at(0).request; request.text("probe") == "tcp") {
    return {with(request.number<int>("peer"), [&](Connection& connection) {
      connection.send(request, grace);
      connection.receive_filler(1, grace);  // It is ready.
      return probes::done().set("times", exchange(connection, request, true).value());
    })};
  }

  std::vector<Message> answers(orders.size());
  for (const Order& order : orders) {
    if (order.node == 0) continue;
    with(order.node, [&](Connection& connection) {
      connection.send(Message(order.request).set("limit", limit.value()), grace);
      return Message();
    });
  }
  for (std::size_t index = 0; index < orders.size(); ++index) {  // Node 0 is first, if at all.
    const Order& order = orders[index];
    answers[index] = order.node == 0 ? own_.answer(order.request, limit)
                                     : with(order.node, [&](Connection& connection) {
                                         return connection.receive(2 * limit + grace);
                                       });
  }
  return answers;
}

void follow(Station& own, const Member& member) {
  Connection leader = join(member);
  try {
    while (true) {
      Message request = leader.receive(member.patience + longest_silence);
      if (request.text("probe") == "tcp") {
        leader.send_filler(1, grace);
        exchange(leader, request, false);
      } else {
        const Seconds limit{request.number("limit")};
        leader.send(own.answer(request.erase("limit"), limit), grace);
      }
    }
  } catch (const Disconnected&) {
    // Rank 0 has all that it wants, or says itself what went wrong.
  }
}

}  // namespace stepsim::calibrate
