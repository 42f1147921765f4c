#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <random>
#include <system_error>
#include <vector>

#include "calibrate/descriptor.hpp"
#include "calibrate/host/host_work.hpp"
#include "calibrate/host/threads.hpp"
#include "calibrate/stopwatch.hpp"

namespace stepsim::calibrate {
namespace {

constexpr int disk_threads = 4;
constexpr off_t block_size = off_t{8} << 20;

struct alignas(4096) Block {
  std::array<std::uint64_t, block_size / 8> words;
};

[[noreturn]] void fail(const std::string& what) {
  throw std::system_error(errno, std::generic_category(), what);
}

class ScratchFile {
 public:
  ScratchFile(const std::string& folder, Bytes size)
      : blocks_(static_cast<off_t>(size.value()) / block_size), buffers_(disk_threads) {
    std::string path = folder + "/.stepsim-XXXXXX";
    file_ = Descriptor(mkostemp(path.data(), O_CLOEXEC));
    if (!file_) fail("no file can be made in " + folder);
    unlink(path.c_str());
    if (fcntl(file_.get(), F_SETFL, O_DIRECT) != 0) fail(folder + " allows no direct access");
    std::mt19937_64 random;  // Some drives and file systems compress.
    for (Block& buffer : buffers_) std::ranges::generate(buffer.words, std::ref(random));
    pass(DiskWay::write, 1);
  }

  Seconds pass(DiskWay way, int repeats) {
    const Seconds moving = on_threads(disk_threads, [&](int thread) {
      for (int repeat = 0; repeat < repeats; ++repeat) {
        for (off_t block = thread; block < blocks_; block += disk_threads) {
          move(way, buffers_[thread], block * block_size);
        }
      }
    });
    const Stopwatch flushing;
    if (way == DiskWay::write && fdatasync(file_.get()) != 0) fail("flushing");
    return moving + flushing.elapsed();
  }

 private:
  void move(DiskWay way, Block& buffer, off_t offset) const {
    errno = ENOSPC;  // What a short write means.
    const ssize_t moved = way == DiskWay::read ? pread(file_.get(), &buffer, block_size, offset)
                                               : pwrite(file_.get(), &buffer, block_size, offset);
    if (moved != block_size) fail(way == DiskWay::read ? "reading" : "writing");
  }

  Descriptor file_;
  off_t blocks_;
  std::vector<Block> buffers_;
};

}  // namespace

HostWork disk_transfer(const std::string& folder, Bytes size, DiskWay way) {
  return [file = std::make_shared<ScratchFile>(folder, size), way](int repeats) {
    return file->pass(way, repeats);
  };
}

}  // namespace stepsim::calibrate
