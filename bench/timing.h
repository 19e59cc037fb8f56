#pragma once

#include <algorithm>
#include <array>
#include <chrono>

// Of one call, in each of nine rounds of `repeats` calls, from the shortest.
template <typename Work>
std::array<double, 9> Microseconds(int repeats, Work work) {
  std::array<double, 9> times{};
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < repeats; ++i) work();
    time = std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
               .count() /
           repeats;
  }
  std::ranges::sort(times);
  return times;
}

template <typename Work>
double MedianMicroseconds(int repeats, Work work) {
  return Microseconds(repeats, work)[4];
}
