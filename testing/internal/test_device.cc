// A module that stands in for the CUDA one, with two devices. It runs the same kernels of our own,
// and plain loops in place of cuBLASLt, cuDNN and CUB. It is as strict as a GPU, or stricter:
//
// - The host cannot read its addresses, and one device cannot use another's.
// - Work is put off until a thread waits for it, so a missing wait shows.
// - New memory holds NaNs, a recording takes only launches, and the libraries' terms are checked.
//
// While GRAPHKIT_TEST_DEVICE_SPOILS_RECORDINGS is set, each recording fails.
#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <stdexcept>
#include <utility>
#include <vector>

#include "graphkit/kernels/device/backend.h"
#include "graphkit/kernels/device/own/all.h"

namespace graphkit::gpu {
namespace {

constexpr int64_t kLargestBlock = int64_t{1} << 30;
constexpr int kTagShift = 52;  // Above any real address.

void Expect(bool condition, const char* fault) {
  if (!condition) throw std::logic_error(fault);
}

// Its threads take turns. They go in the other direction each time, so that one which reads what
// another writes in the same Each() is likely to be caught.
class Block {
 public:
  template <typename T>
  using Private = std::array<T, kBlockSize>;

  explicit Block(int shared_bytes) : shared_(CeilDiv(shared_bytes, 16), {~0UL, ~0UL}) {
    Expect(shared_bytes <= kMostSharedBytes, "a block cannot have so much shared memory");
  }

  template <typename Work>
  void Each(Work work) {
    goes_down_ = !goes_down_;
    for (int i = 0; i < kBlockSize; ++i) work(goes_down_ ? kBlockSize - 1 - i : i);
  }

  template <typename T>
  T* Shared() {
    return reinterpret_cast<T*>(shared_.data());
  }

  template <typename T, typename Combine>
  static void Reduce(Private<T>& values, int team, Combine combine) {
    for (int distance = 1; distance < team; distance *= 2) {
      const Private<T> before = values;
      for (int i = 0; i < kBlockSize; ++i) values[i] = combine(before[i], before[i ^ distance]);
    }
  }

 private:
  std::vector<Word16> shared_;
  bool goes_down_ = false;
};

template <typename Task>
void Do(const Task& task, const Operands& at) {
  WithForm(task, [&]<typename Form>(const Form& form) {
    if constexpr (ByElement<Form>) {
      for (int64_t i = Count(form) - 1; i >= 0; --i) Element(form, at, i);
    } else {
      for (int64_t i = Parts(form) - 1; i >= 0; --i) {
        Block block(SharedBytes(form));
        Part(form, at, i, block);
      }
    }
  });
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

// What the real module would call it, and what the real libraries would refuse.
const char* ImplementationOf(const Task& task) {
  if (const auto* product = std::get_if<GemmTask>(&task)) {
    const auto& [a, b, c] = std::tie(product->a, product->b, product->c);
    Expect(a.ld >= (a.is_transposed ? product->k : product->m) &&
               b.ld >= (b.is_transposed ? product->n : product->k) && c.ld >= product->m &&
               !c.is_transposed,
           "a leading dimension is too small");
    return "cuBLASLt";
  }
  if (const auto* convolution = std::get_if<ConvolutionTask>(&task))
    return convolution->sliding.IsEvenlyPadded() ? "cuDNN" : kPlainLoops;
  return std::holds_alternative<SortTask>(task) ? "CUB" : "";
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
    const char* implementation = ImplementationOf(task);
    const bool needs_room = *implementation != '\0';
    const auto enqueue = [this, task, needs_room](Operands at, void* workspace) {
      Expect(!needs_room || Real(workspace, index_) != nullptr, "there is no workspace");
      for (void*& address : at) address = Real(address, index_);
      Enqueue([task, at] { std::visit([&](const auto& each) { Do(each, at); }, task); });
    };
    return {.enqueue = enqueue,
            .implementation = implementation,
            .workspace_bytes = needs_room ? 64 : 0};
  }

  Recording Record(const std::function<void()>& work) override {
    Queue recorded;
    stream().recording = &recorded;
    work();
    stream().recording = nullptr;
    Expect(std::getenv("GRAPHKIT_TEST_DEVICE_SPOILS_RECORDINGS") == nullptr, "it was spoilt");
    const auto replay = [this, recorded] {
      for (const auto& each : recorded) Enqueue(each);
    };
    return {.replay = replay, .launches = std::ssize(recorded)};
  }

  void FollowDefaultStream() noexcept override {}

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

extern "C" graphkit::gpu::Backend* graphkit_open_device_v2(int index) {
  if (index > 1) throw std::runtime_error("the last is gpu:1");
  return new graphkit::gpu::TestBackend(index);
}
