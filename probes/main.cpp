// Times the work that stepsim asks for (protocol.hpp), and decides nothing. It is a program of its
// own so that stepsim needs no CUDA, and can kill it when a GPU hangs.
#include <sys/prctl.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <future>
#include <iostream>
#include <thread>

#include "probes/collective.hpp"
#include "probes/timing.hpp"

namespace stepsim::probes {
namespace {

class Worker {
 public:
  explicit Worker(int output) : output_(output) {}

  void serve() {
    say(done().set("protocol", protocol_version));
    for (std::string line; std::getline(std::cin, line);) {
      try {
        say(answer(Message(line)));
      } catch (const Unsupported& refused) {
        say(refusal("unsupported", refused.what()));
      } catch (const std::exception& error) {
        fail(error);
      }
    }
  }

 private:
  void say(const Message& message) const {
    const std::string line = message.line();
    if (write(output_, line.data(), line.size()) < 0) std::_Exit(1);
  }

  /// Other threads may be waiting for ever in a collective, so nothing is unwound.
  [[noreturn]] void fail(const std::exception& error) const {
    say(refusal("failed", error.what()));
    std::_Exit(1);
  }

  /// Runs `work(index)` on a thread for each index. Only Unsupported gets out.
  template <class Work>
  void on_threads(std::size_t count, Work work) const {
    std::vector<std::future<void>> threads(count);
    for (std::size_t index = 0; index < count; ++index) {
      threads[index] = std::async(std::launch::async, [&, index] {
        try {
          work(index);
        } catch (const Unsupported&) {
          throw;
        } catch (const std::exception& error) {
          fail(error);
        }
      });
    }
    for (std::future<void>& thread : threads) thread.get();
  }

  Message answer(const Message& request) {
    const std::string probe = request.text("probe");
    if (ordinals_.empty()) ordinals_ = visible_ordinals();
    if (probe == "describe") return describe();
    if (probe == "new-group") return done().set("id", new_group_id());

    const std::string work = Message(request).erase("repeats").line();
    const bool is_new = work != prepared_;
    if (is_new) {
      prepared_.clear();
      prepare(request);
      prepared_ = work;
    }
    Message times = run(std::max(1, request.number<int>("repeats")));
    for (const Task& task : tasks_) {
      if (is_new && task.is_right && !task.is_right()) {
        return refusal("wrong", "what arrived is not what was sent");
      }
    }
    return times;
  }

  /// Starts the GPUs, which takes about a second each, side by side.
  std::vector<Device*> devices(const std::vector<int>& gpus) {
    devices_.resize(ordinals_.size());
    std::vector<Device*> chosen(gpus.size());
    on_threads(gpus.size(), [&](std::size_t index) {
      std::unique_ptr<Device>& device = devices_.at(gpus[index]);
      if (!device) device = std::make_unique<Device>(ordinals_[gpus[index]]);
      chosen[index] = device.get();
    });
    return chosen;
  }

  Message describe() {
    std::vector<int> gpus(ordinals_.size());
    for (std::size_t gpu = 0; gpu < gpus.size(); ++gpu) gpus[gpu] = static_cast<int>(gpu);
    std::string addresses;
    std::vector<int> capabilities;
    std::vector<std::size_t> free_bytes;
    for (const Device* const device : devices(gpus)) {
      device->select();
      const auto attribute = [&](cudaDeviceAttr which) {
        int value = 0;
        check(cudaDeviceGetAttribute(&value, which, device->ordinal()), "cudaDeviceGetAttribute");
        return value;
      };
      std::size_t free = 0;
      std::size_t total = 0;
      check(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
      addresses.append(pci_address(device->ordinal())) += ' ';
      capabilities.push_back(10 * attribute(cudaDevAttrComputeCapabilityMajor) +
                             attribute(cudaDevAttrComputeCapabilityMinor));
      free_bytes.push_back(free);
    }
    return done()
        .set("addresses", addresses)
        .set("capabilities", capabilities)
        .set("free", free_bytes)
        .set("nccl", nccl_version());
  }

  /// All memory is taken here, since cudaMalloc and cudaFree may wait for a running collective.
  void prepare(const Message& request) {
    const std::string probe = request.text("probe");
    tasks_.clear();
    working_ = devices(request.numbers<int>("gpus"));
    if (probe == "peer-copy") {
      tasks_ = peer_tasks(request, working_);
      return;
    }
    if (probe == "collective" && !(group_ && group_->serves(request))) {
      group_.reset();
      group_ = std::make_unique<Group>(request, working_);
    }
    tasks_.resize(working_.size());
    on_threads(tasks_.size(), [&](std::size_t index) {
      Device& device = *working_[index];
      device.select();
      tasks_[index] = probe == "collective" ? group_->task(request, device, static_cast<int>(index))
                                            : single_task(request, device);
    });
  }

  /// A thread for each GPU, as training has a process for each.
  Message run(int repeats) {
    std::vector<double> times(tasks_.size());
    std::vector<double> beside(tasks_.size());
    std::atomic<std::size_t> ready = 0;
    on_threads(tasks_.size(), [&](std::size_t index) {
      working_[index]->select();
      for (++ready; ready < tasks_.size();) std::this_thread::yield();
      const Times taken = time_task(tasks_[index], *working_[index], repeats);
      times[index] = taken.work;
      beside[index] = taken.beside;
    });
    return done().set("times", times).set("beside", beside);
  }

  int output_;
  std::vector<int> ordinals_;
  std::vector<std::unique_ptr<Device>> devices_;
  std::unique_ptr<Group> group_;
  std::string prepared_;
  std::vector<Device*> working_;
  std::vector<Task> tasks_;
};

}  // namespace
}  // namespace stepsim::probes

int main() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // A hung GPU is let go even if stepsim is killed.
  // NCCL writes its log to standard output.
  const int output = dup(STDOUT_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  stepsim::probes::Worker worker(output);
  worker.serve();
  std::_Exit(0);  // The driver frees everything, and quicker.
}
