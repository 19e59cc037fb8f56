#include "graphkit/graph/exec/arena.h"

#include <random>

#include "graphkit/kernels/tensor/memory.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

TEST(ArenaLayout, LiveBlocksNeverOverlap) {
  for (uint64_t seed = 0; seed < 50; ++seed) {
    SCOPED_TRACE(Cat("seed ", seed));
    std::mt19937_64 random(seed);
    ArenaLayout arena;
    std::map<int64_t, int64_t> live;  // The end of each block, by its offset.
    for (int step = 0; step < 400; ++step) {
      if (!live.empty() && random() % 5 < 2) {
        const auto block = std::next(live.begin(), static_cast<int64_t>(random() % live.size()));
        arena.Release(block->first);
        live.erase(block);
        continue;
      }
      const auto bytes = static_cast<int64_t>(random() % (uint64_t{1} << random() % 16));
      const int64_t offset = arena.Place(bytes);
      ASSERT_EQ(offset % kAlignment, 0);
      ASSERT_LE(offset + bytes, arena.size());
      const auto [block, is_new] = live.emplace(offset, offset + bytes);
      ASSERT_TRUE(is_new);
      ASSERT_TRUE(block == live.begin() || std::prev(block)->second <= offset);
      ASSERT_TRUE(std::next(block) == live.end() || block->second <= std::next(block)->first);
    }
    // Once all is released, the gaps have merged into one.
    const int64_t size = arena.size();
    for (const auto& [offset, end] : live) arena.Release(offset);
    EXPECT_EQ(arena.Place(size), 0);
    EXPECT_EQ(arena.size(), size);
  }
}

TEST(ArenaLayout, TakesTheSmallestGapThatFits) {
  ArenaLayout arena;
  const int64_t large = arena.Place(4 * kAlignment);
  arena.Place(1);
  const int64_t small = arena.Place(2 * kAlignment);
  arena.Place(1);
  arena.Release(large);
  arena.Release(small);
  EXPECT_EQ(arena.Place(kAlignment + 1), small);
}

}  // namespace
}  // namespace graphkit::test
