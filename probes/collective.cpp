// Out of place and in fp32, as nccl-tests runs by default. Each GPU has its own thread, so only
// sends and receives need a group call.
#include "probes/collective.hpp"

#include <algorithm>
#include <string_view>

#include "probes/kernels.hpp"

namespace stepsim::probes {
namespace {

void check_nccl(ncclResult_t status, const char* call) {
  if (status == ncclSuccess) return;
  throw std::runtime_error(std::string(call) + ": " + ncclGetErrorString(status) + ". " +
                           ncclGetLastError(nullptr));
}

std::string name_of(const Message& request) {
  return request.text("gpus") + ' ' + request.text("id");
}

ncclUniqueId id_from(const std::string& digits) {
  ncclUniqueId id{};
  for (std::size_t index = 0; index < sizeof id.internal; ++index) {
    id.internal[index] = static_cast<char>(std::stoi(digits.substr(2 * index, 2), nullptr, 16));
  }
  return id;
}

Exchange exchange_named(const std::string& name) {
  if (name == "all_reduce") return Exchange::all_reduce;
  if (name == "all_gather") return Exchange::all_gather;
  if (name == "reduce_scatter") return Exchange::reduce_scatter;
  if (name == "broadcast") return Exchange::broadcast;
  if (name == "all_to_all") return Exchange::all_to_all;
  if (name == "send_recv") return Exchange::send_recv;
  throw Unsupported("there is no collective " + name);
}

void enqueue(const Delivery& plan, const float* from, float* to, ncclComm_t group,
             cudaStream_t stream) {
  const std::size_t chunk = plan.chunk();
  switch (plan.exchange) {
    case Exchange::all_reduce:
      return check_nccl(ncclAllReduce(from, to, plan.count, ncclFloat, ncclSum, group, stream),
                        "ncclAllReduce");
    case Exchange::all_gather:
      return check_nccl(ncclAllGather(from, to, chunk, ncclFloat, group, stream), "ncclAllGather");
    case Exchange::reduce_scatter:
      return check_nccl(ncclReduceScatter(from, to, chunk, ncclFloat, ncclSum, group, stream),
                        "ncclReduceScatter");
    case Exchange::broadcast:
      return check_nccl(ncclBroadcast(from, to, plan.count, ncclFloat, 0, group, stream),
                        "ncclBroadcast");
    case Exchange::all_to_all:
      check_nccl(ncclGroupStart(), "ncclGroupStart");
      for (int peer = 0; peer < plan.ranks; ++peer) {
        check_nccl(ncclSend(from + peer * chunk, chunk, ncclFloat, peer, group, stream),
                   "ncclSend");
        check_nccl(ncclRecv(to + peer * chunk, chunk, ncclFloat, peer, group, stream), "ncclRecv");
      }
      return check_nccl(ncclGroupEnd(), "ncclGroupEnd");
    case Exchange::send_recv:
      const int next = (plan.rank + 1) % plan.ranks;
      const int previous = (plan.rank + plan.ranks - 1) % plan.ranks;
      check_nccl(ncclGroupStart(), "ncclGroupStart");
      check_nccl(ncclSend(from, plan.count, ncclFloat, next, group, stream), "ncclSend");
      check_nccl(ncclRecv(to, plan.count, ncclFloat, previous, group, stream), "ncclRecv");
      return check_nccl(ncclGroupEnd(), "ncclGroupEnd");
  }
}

}  // namespace

std::string new_group_id() {
  ncclUniqueId id{};
  check_nccl(ncclGetUniqueId(&id), "ncclGetUniqueId");
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text;
  for (const char letter : id.internal) {
    const auto byte = static_cast<unsigned char>(letter);
    text.append({digits[byte / 16], digits[byte % 16]});
  }
  return text;
}

int nccl_version() {
  int version = 0;
  check_nccl(ncclGetVersion(&version), "ncclGetVersion");
  return version;
}

Group::Group(const Message& request, const std::vector<Device*>& devices)
    : name_(name_of(request)),
      first_rank_(request.number<int>("node") * static_cast<int>(devices.size())),
      ranks_(std::max(1, request.number<int>("nodes")) * static_cast<int>(devices.size())),
      communicators_(devices.size()) {
  const ncclUniqueId id = id_from(request.text("id").empty() ? new_group_id() : request.text("id"));
  check_nccl(ncclGroupStart(), "ncclGroupStart");
  for (std::size_t index = 0; index < devices.size(); ++index) {
    devices[index]->select();
    const int rank = first_rank_ + static_cast<int>(index);
    check_nccl(ncclCommInitRank(&communicators_[index], ranks_, id, rank), "ncclCommInitRank");
  }
  check_nccl(ncclGroupEnd(), "ncclGroupEnd");
}

// Only an idle group gets here. After a failure the process ends, which is surer than
// ncclCommAbort: that call can itself hang.
Group::~Group() {
  for (ncclComm_t communicator : communicators_) ncclCommDestroy(communicator);
}

bool Group::serves(const Message& request) const { return name_ == name_of(request); }

Task Group::task(const Message& request, Device& device, int index) const {
  const std::size_t chunk = request.number<std::size_t>("bytes") / sizeof(float) / ranks_;
  if (chunk == 0) throw Unsupported("there are more ranks than elements");
  const Delivery plan{exchange_named(request.text("variant")), first_rank_ + index, ranks_,
                      chunk * ranks_};
  const std::size_t size = plan.count * sizeof(float);

  const bool overlapped = request.number<int>("overlapped") != 0;
  std::vector<std::size_t> sizes = overlapped ? matmul_sizes(request) : std::vector<std::size_t>();
  const std::size_t own = sizes.size();
  sizes.insert(sizes.end(), {size, size, sizeof(float)});
  const std::vector<void*> buffers = device.buffers(sizes);
  auto* const from = static_cast<float*>(buffers[own]);
  auto* const to = static_cast<float*>(buffers[own + 1]);
  void* const token = buffers[own + 2];
  kernels::fill_sent(from, plan.count, plan.rank, device.stream());
  check(cudaMemsetAsync(to, 0, size, device.stream()), "cudaMemsetAsync");
  device.wait();

  ncclComm_t group = communicators_.at(index);
  Task task;
  if (overlapped) task.beside = matmul(request, device, buffers);
  task.enqueue = [=](cudaStream_t stream) { enqueue(plan, from, to, group, stream); };
  task.line_up = [=](cudaStream_t stream) {
    check_nccl(ncclAllReduce(token, token, 1, ncclFloat, ncclSum, group, stream), "ncclAllReduce");
  };
  task.watch = [=] {
    ncclResult_t status = ncclSuccess;
    check_nccl(ncclCommGetAsyncError(group, &status), "ncclCommGetAsyncError");
    if (status != ncclInProgress) check_nccl(status, "a running collective");
  };
  task.is_right = [&device, to, plan] {
    device.select();
    return device.holds(to, plan);
  };
  return task;
}

}  // namespace stepsim::probes
