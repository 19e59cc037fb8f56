#pragma once

#include <atomic>
#include <chrono>
#include <optional>
#include <string>
#include <vector>

namespace graphkit {

// The time that one step of a plan took.
struct StepProfile {
  std::string node;    // Of a fused step, the last one in it.
  std::string op;      // Such as "Conv2D+BiasAdd+Relu".
  std::string kernel;  // The implementation that was chosen, where there is a choice.
  std::chrono::duration<double> time{};
  std::string device;  // Where its result is: "cpu" or "gpu:0".
  double flops = 0;    // Of a product or a convolution as it is written; else 0.
};

struct RunOptions {
  // Nodes to run for their effect.
  std::vector<std::string> targets;
  // Both are looked at between steps, of planning too, and end the run with DeadlineExceeded or
  // Cancelled.
  std::optional<std::chrono::steady_clock::time_point> deadline;
  const std::atomic<bool>* cancel = nullptr;
  // If set, gets an entry appended for each step.
  std::vector<StepProfile>* profile = nullptr;
  // Results stay wherever they were computed. By default they come to the CPU.
  bool keep_on_device = false;
  // If set, gets the text of each plan that this run has to make. It is for people, and its form
  // may change.
  std::vector<std::string>* plans = nullptr;
};

}  // namespace graphkit
