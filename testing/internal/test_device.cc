// A module that stands in for the CUDA one, with two devices. It runs the same element and block
// code, and plain loops in place of cuBLAS, cuSPARSE and CUB. It is as strict as a GPU, or
// stricter:
//
// - The host cannot read its addresses, and one device cannot use another's.
// - Work is put off until a thread waits for it, so a missing wait shows.
// - New memory holds NaNs, a recording takes only launches, and BLAS's arguments are checked.
#include <algorithm>
#include <barrier>
#include <cstdlib>
#include <map>
#include <numeric>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include "graphkit/kernels/device/backend.h"
#include "graphkit/kernels/device/blocks.h"
#include "graphkit/kernels/device/windows.h"

namespace graphkit::gpu {
namespace {

constexpr int64_t kLargestBlock = int64_t{1} << 30;
constexpr int kTagShift = 52;  // Above any real address.

void Expect(bool condition, const char* fault) {
  if (!condition) throw std::logic_error(fault);
}

// A block of real threads, whose size is no divisor of anything.
class Crew {
 public:
  static constexpr int kSize = 3;

  struct Member {
    int rank() const { return number; }
    static int size() { return kSize; }
    void Wait() const { crew.barrier_.arrive_and_wait(); }
    template <typename T>
    T* Shared() const {
      return reinterpret_cast<T*>(crew.shared_.data());
    }
    template <typename T, typename Combine>
    T Reduce(T value, Combine combine) const {
      T* values = Shared<T>();
      values[number] = value;
      Wait();
      value = std::accumulate(values + 1, values + kSize, values[0], combine);
      Wait();
      return value;
    }

    Crew& crew;
    int number;
  };

  template <typename Task>
  void Do(const Task& task, const Operands& at) {
    std::array<std::jthread, kSize> threads;
    for (int number = 0; number < kSize; ++number) {
      threads[number] = std::jthread([&, number] {
        Member member = {*this, number};
        for (int64_t i = 0; i < Parts(task); ++i) Part(task, at, i, member);
      });
    }
  }

 private:
  std::barrier<> barrier_{kSize};
  std::array<Word16, kTile*(kTile + 1) / 2> shared_{};
};

template <typename Task>
void Do(const Task& task, const Operands& at) {
  if constexpr (requires { Parts(task); }) {
    Crew().Do(task, at);
  } else {
    for (int64_t i = Count(task) - 1; i >= 0; --i) Element(task, at, i);
  }
}

void Do(const SortTask& task, const Operands& at) {
  const auto* keys = static_cast<const int64_t*>(at[2]);
  auto* order = static_cast<int64_t*>(at[1]);
  const uint64_t mask = (uint64_t{1} << task.bits) - 1;
  std::iota(order, order + task.count, 0);
  std::stable_sort(order, order + task.count,
                   [&](int64_t i, int64_t j) { return (keys[i] & mask) < (keys[j] & mask); });
  std::transform(order, order + task.count, static_cast<int64_t*>(at[0]),
                 [&](int64_t i) { return keys[i]; });
}

void Do(const GemmTask& task, const Operands& at) {
  Expect(task.a.ld >= (task.a.is_transposed ? task.k : task.m) &&
             task.b.ld >= (task.b.is_transposed ? task.n : task.k) && task.c.ld >= task.m &&
             !task.c.is_transposed,
         "a leading dimension is too small");
  const auto offset = [](const GemmTask::Matrix& x, int64_t item, int64_t row, int64_t column) {
    return item * x.batch_stride + (x.is_transposed ? column + row * x.ld : row + column * x.ld);
  };
  const auto load = [&](const void* data, int64_t i) { return Load<double>(task.dtype, data, i); };
  for (int64_t column = 0; column < task.batch * task.n; ++column) {
    const int64_t item = column / task.n;
    const int64_t j = column % task.n;
    std::vector<double> sums(task.m);
    for (int64_t k = 0; k < task.k; ++k) {
      const double factor = load(at[2], offset(task.b, item, k, j));
      for (int64_t i = 0; i < task.m; ++i)
        sums[i] += load(at[1], offset(task.a, item, i, k)) * factor;
    }
    for (int64_t i = 0; i < task.m; ++i)
      Store(task.dtype, at[0], offset(task.c, item, i, j), sums[i]);
  }
}

void Do(const SparseProductTask& task, const Operands& at) {
  const auto* rows = static_cast<const int64_t*>(at[1]);
  const auto* columns = static_cast<const int64_t*>(at[2]);
  Expect(std::is_sorted(rows, rows + task.nnz), "the entries are not sorted by row");
  const auto load = [&](int operand, int64_t i) {
    return Load<double>(task.dtype, at[operand], i);
  };
  for (int64_t i = 0; i < task.nnz; ++i) {
    for (int64_t x = 0; x < task.n; ++x) {
      const int64_t place = rows[i] * task.n + x;
      Store(task.dtype, at[0], place,
            load(0, place) + load(3, i) * load(4, columns[i] * task.n + x));
    }
  }
}

using Queue = std::vector<std::function<void()>>;

struct Stream {
  void Drain() {
    Expect(recording == nullptr, "a recording takes only launches");
    for (const auto& work : std::exchange(waiting, {})) work();
  }

  Queue waiting;
  Queue* recording = nullptr;
};

class TestBackend : public Backend {
 public:
  explicit TestBackend(int index) : index_(index) {}

  std::string Describe() override { return "graphkit's test device"; }

  void* Allocate(int64_t bytes) override {
    Expect(stream().recording == nullptr, "a recording takes only launches");
    void* memory = nullptr;
    if (bytes > kLargestBlock || posix_memalign(&memory, 256, bytes) != 0) throw std::bad_alloc();
    return Retagged(std::memset(memory, 0xff, bytes), index_);
  }

  void Free(void* memory) noexcept override {
    if (is_busy_) Synchronize();
    std::free(Retagged(memory, index_));
  }

  void Upload(void* to, const void* from, int64_t bytes) override {
    Expect(stream().recording == nullptr, "a recording takes only launches");
    const auto* first = static_cast<const char*>(from);
    Enqueue([to = Real(to, index_), staged = std::string(first, bytes)] {
      std::ranges::copy(staged, static_cast<char*>(to));
    });
  }

  void Download(void* to, const void* from, int64_t bytes) override {
    stream().Drain();
    std::memcpy(to, Real(from, index_), bytes);
  }

  void CopyFromPeer(void* to, int peer, const void* from, int64_t bytes) override {
    Enqueue(
        [to = Real(to, index_), from = Real(from, peer), bytes] { std::memcpy(to, from, bytes); });
  }

  Launch Prepare(const Task& task, const Arithmetic& /*arithmetic*/) override {
    const auto* convolution = std::get_if<ConvolutionTask>(&task);
    Expect(convolution == nullptr || convolution->groups > 1 || convolution->sliding.IsSymmetric(),
           "cuDNN could not take this convolution");
    const bool needs_room = convolution != nullptr || std::holds_alternative<GemmTask>(task) ||
                            std::holds_alternative<SortTask>(task);
    const auto enqueue = [this, task, needs_room](Operands at, void* workspace) {
      Expect(!needs_room || Real(workspace, index_) != nullptr, "there is no workspace");
      for (void*& address : at) address = Real(address, index_);
      Enqueue([task, at] { std::visit([&](const auto& each) { Do(each, at); }, task); });
    };
    return {.enqueue = enqueue, .workspace_bytes = needs_room ? 64 : 0};
  }

  std::function<void()> Record(const std::function<void()>& work) override {
    Queue recorded;
    stream().recording = &recorded;
    work();
    stream().recording = nullptr;
    return [this, recorded] {
      for (const auto& each : recorded) Enqueue(each);
    };
  }

  void Synchronize() override {
    stream().Drain();
    is_busy_ = !streams()[1 - index_].waiting.empty();
  }

 private:
  static void* Retagged(const void* address, int index) {
    const uintptr_t tag = static_cast<uintptr_t>(index + 1) << kTagShift;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(address) ^ tag);
  }

  static void* Real(const void* address, int index) {
    if (address == nullptr) return nullptr;
    void* real = Retagged(address, index);
    Expect(reinterpret_cast<uintptr_t>(real) >> kTagShift == 0, "an address is not this device's");
    return real;
  }

  static std::array<Stream, 2>& streams() {
    thread_local std::array<Stream, 2> all;
    return all;
  }
  Stream& stream() const { return streams()[index_]; }

  void Enqueue(const std::function<void()>& work) const {
    (stream().recording != nullptr ? *stream().recording : stream().waiting).push_back(work);
    is_busy_ = true;
  }

  // Lets a static tensor be freed after its thread's streams have gone.
  static inline thread_local bool is_busy_ = false;
  const int index_;
};

}  // namespace
}  // namespace graphkit::gpu

extern "C" graphkit::gpu::Backend* graphkit_open_device_v1(int index) {
  if (index > 1) throw std::runtime_error("the last is gpu:1");
  return new graphkit::gpu::TestBackend(index);
}
