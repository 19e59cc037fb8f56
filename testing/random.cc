#include "graphkit/testing/random.h"

#include <cstdlib>
#include <iostream>
#include <mutex>
#include <random>

#include "absl/strings/numbers.h"
#include "graphkit/kernels/tensor/random.h"
#include "graphkit/testing/status_matchers.h"

namespace graphkit::test {
namespace {

absl::StatusOr<uint32_t> ChooseSeed() {
  const char* variable = std::getenv("GRAPHKIT_SEED");
  const absl::string_view text = variable != nullptr && *variable != '\0' ? variable : "1";
  if (text == "random") return std::random_device()();
  uint32_t seed = 0;
  GRAPHKIT_REQUIRE(absl::SimpleAtoi(text, &seed), "GRAPHKIT_SEED is ", Quote(text),
                   ", but must be a 32-bit number or \"random\"");
  return seed;
}

class Stream : public ::testing::EmptyTestEventListener {
 public:
  static Stream& Get() {
    static Stream& stream = *[] {
      auto* made = new Stream;
      ::testing::UnitTest::GetInstance()->listeners().Append(made);  // Takes it over.
      return made;
    }();
    return stream;
  }

  uint64_t Next() {
    const std::lock_guard lock(mutex_);
    is_used_ = true;
    std::seed_seq sequence{uint64_t{seed_}, position++};
    return std::mt19937_64(sequence)();
  }

  uint64_t position = 0;

 private:
  void OnTestStart(const ::testing::TestInfo& /*test*/) override {
    position = 0;
    is_used_ = false;
  }
  void OnTestEnd(const ::testing::TestInfo& test) override {
    if (is_used_ && test.result()->Failed())
      std::cout << "Its random values came from GRAPHKIT_SEED=" << seed_ << "\n" << std::flush;
  }

  const uint32_t seed_ = Must(ChooseSeed());
  std::mutex mutex_;
  bool is_used_ = false;
};

}  // namespace

Tensor Random(const Shape& shape, const RandomDenseOptions& options) {
  return Must(RandomTensor({options.dtype, shape}, options.seed ? *options.seed : RandomSeed(),
                           options.low, options.high));
}

uint64_t RandomSeed() { return Stream::Get().Next(); }

uint64_t& internal::RandomPosition() { return Stream::Get().position; }

}  // namespace graphkit::test
