#include "calibrate/child.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <string_view>
#include <system_error>
#include <thread>

#include "calibrate/stopwatch.hpp"

namespace stepsim::calibrate {
namespace {

constexpr std::size_t most_kept = std::size_t{64} << 20;

/// Our end and the child's. Writing to a socket whose reader has gone raises no SIGPIPE.
std::pair<Descriptor, Descriptor> input_channel() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "socketpair");
  }
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

std::pair<Descriptor, Descriptor> output_channel() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw std::system_error(errno, std::generic_category(), "pipe");
  }
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

std::vector<char*> pointers(const std::vector<std::string>& words) {
  std::vector<char*> list(words.size() + 1);
  std::transform(words.begin(), words.end(), list.begin(),
                 [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  return list;
}

std::vector<std::string> environment_with(const std::vector<std::string>& variables) {
  std::vector<std::string> all = variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string_view name = text.substr(0, text.find('=') + 1);
    const auto replaces = [&](const std::string& variable) { return variable.starts_with(name); };
    if (std::none_of(variables.begin(), variables.end(), replaces)) all.emplace_back(text);
  }
  return all;
}

void read_into(std::string& text, Descriptor& from) {
  std::array<char, 65536> block;
  const ssize_t size = read(from.get(), block.data(), block.size());
  if (size > 0) {
    if (text.size() < most_kept) text.append(block.data(), size);
  } else if (size == 0 || errno != EINTR) {
    from = {};
  }
}

}  // namespace

std::unique_ptr<Child> Child::start(const std::vector<std::string>& words,
                                    const std::vector<std::string>& variables) {
  auto [to_input, input] = input_channel();
  auto [from_output, output] = output_channel();
  auto [from_errors, errors] = output_channel();
  const std::vector<std::string> environment = environment_with(variables);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors.get(), STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t process = 0;
  const int failure = posix_spawnp(&process, words.at(0).c_str(), &actions, &attributes,
                                   pointers(words).data(), pointers(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) return nullptr;

  std::unique_ptr<Child> child(new Child);
  child->process_ = process;
  child->to_input_ = std::move(to_input);
  child->from_output_ = std::move(from_output);
  child->from_errors_ = std::move(from_errors);
  return child;
}

Child::~Child() {
  if (process_ == 0) return;
  kill(-process_, SIGKILL);
  reaped(Seconds{2});  // One that is stuck in a driver may never end.
}

void Child::tell(const std::string& text) {
  send(to_input_.get(), text.data(), text.size(), MSG_NOSIGNAL);
}

std::optional<std::string> Child::line(Seconds limit, const Waiting& waiting) {
  const Stopwatch watch;
  while (output_.find('\n') == std::string::npos) {
    if (ended() || watch.elapsed() > limit) return std::nullopt;
    read_briefly(limit - watch.elapsed());
    if (waiting) waiting();
  }
  std::string first = output_.substr(0, output_.find('\n'));
  output_.erase(0, first.size() + 1);
  return first;
}

std::optional<int> Child::finish(Seconds limit, const Waiting& waiting) {
  const Stopwatch watch;
  to_input_ = {};
  while (!ended() && watch.elapsed() < limit) {
    read_briefly(limit - watch.elapsed());
    if (waiting) waiting();
  }
  if (!ended() || !reaped(limit - watch.elapsed()) || !WIFEXITED(status_)) return std::nullopt;
  return WEXITSTATUS(status_);
}

void Child::read_briefly(Seconds limit) {
  std::array<pollfd, 2> ends{{{from_output_.get(), POLLIN, 0}, {from_errors_.get(), POLLIN, 0}}};
  const int milliseconds = static_cast<int>(std::clamp(1e3 * limit.value(), 1.0, 100.0));
  if (poll(ends.data(), ends.size(), milliseconds) <= 0) return;
  if (ends[0].revents != 0) read_into(output_, from_output_);
  if (ends[1].revents != 0) read_into(errors_, from_errors_);
}

bool Child::reaped(Seconds limit) {
  const Stopwatch watch;
  while (process_ != 0 && waitpid(process_, &status_, WNOHANG) == 0) {
    if (watch.elapsed() > limit) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  process_ = 0;
  return true;
}

}  // namespace stepsim::calibrate
