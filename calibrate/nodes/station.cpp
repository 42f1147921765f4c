#include "calibrate/nodes/station.hpp"

#include <algorithm>
#include <future>
#include <system_error>
#include <thread>

#include "core/words.hpp"

namespace stepsim::calibrate {

using probes::refusal;

Message Station::answer(Message request, Seconds limit) {
  const std::string probe = request.text("probe");
  if (probe == "describe") return describe(limit);
  if (probe == "host-memory" || probe == "cpu-adam" || probe == "disk") return on_host(request);

  host_work_ = {};
  const std::chrono::duration<double> delay(request.number("watch_after"));
  if (delay.count() == 0 || !setup_.watch) return on_gpus(request.erase("watch_after"), limit);
  auto warnings = std::async(std::launch::async, [&] {
    std::this_thread::sleep_for(delay);
    return setup_.watch();
  });
  return on_gpus(request.erase("watch_after"), limit).set("warnings", joined(warnings.get(), "|"));
}

Message Station::describe(Seconds limit) {
  Message description = setup_.description;
  description.set("disk", setup_.disk ? 1 : 0);
  if (!setup_.probes) return description.set("status", "done");
  return description.add(on_gpus(Message().set("probe", "describe"), limit));
}

Message Station::on_host(const Message& request) {
  if (setup_.waiting) setup_.waiting();
  const std::string probe = request.text("probe");
  const Bytes size{request.number("bytes")};
  const int threads = std::max(1, request.number<int>("threads"));
  const int repeats = std::max(1, request.number<int>("repeats"));
  if (probe == "disk" && !setup_.disk) return refusal("failed", "no folder was named with --disk");
  try {
    const std::string work = Message(request).erase("repeats").line();
    if (!host_work_ || work != prepared_) {
      host_work_ = {};
      const DiskWay way = request.text("variant") == "read" ? DiskWay::read : DiskWay::write;
      host_work_ = probe == "disk"       ? disk_transfer(*setup_.disk, size, way)
                   : probe == "cpu-adam" ? cpu_adam(size, threads)
                                         : memory_copy(size, threads);
      prepared_ = work;
    }
    return probes::done().set("times", host_work_(repeats).value() / repeats);
  } catch (const std::system_error& error) {
    return refusal("failed", error.what());
  } catch (const std::bad_alloc&) {
    return refusal("unsupported", "there is too little free memory");
  }
}

Message Station::on_gpus(const Message& request, Seconds limit) {
  if (!setup_.probes) return refusal("unsupported", "this node uses no GPU");
  if (!probes_) {
    probes_ = Child::start({*setup_.probes});
    if (!probes_) return refusal("failed", *setup_.probes + " cannot be started");
    Message greeting = next_answer(limit);
    if (!probes_) return greeting;
    if (greeting.text("protocol") != probes::protocol_version) {
      probes_.reset();
      return refusal("failed", *setup_.probes + " is of another version of stepsim");
    }
  }
  probes_->tell(request.line());
  return next_answer(limit);
}

/// Ends the probes unless they are fit to go on.
Message Station::next_answer(Seconds limit) {
  const std::optional<std::string> line = probes_->line(limit, setup_.waiting);
  Message answer(line.value_or(""));
  const std::string status = answer.text("status");
  if (status == "done" || status == "unsupported") return answer;

  if (!line && !probes_->ended()) {
    answer = refusal("hung", "the probes did not answer");
  } else if (status != "wrong" && status != "failed") {
    const std::vector<std::string> errors = split(probes_->errors(), "\n");
    answer = refusal("failed", line             ? "the probes' answer makes no sense"
                               : errors.empty() ? "the probes ended without a word"
                                                : errors.back());
  }
  probes_.reset();
  return answer;
}

}  // namespace stepsim::calibrate
