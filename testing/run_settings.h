// One way to run a computation, and the scope that puts it into force.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "graphkit/graph/builder/scopes.h"

namespace graphkit::test {

enum class Mode : uint8_t {
  kEager,  // Ops run at once.
  // Ops add nodes. Evaluate() runs those that it needs, and variables keep their values.
  kGraph,
  // Ops are traced into a function. Evaluate() calls the function as it is so far, from a fresh
  // state, so all effects have happened once and in order.
  kFunction,
};

std::string ToString(Mode mode);

struct RunSettings {
  Mode mode = Mode::kEager;
  // In eager mode, these two are for TracedFunctions.
  GraphOptions graph;
  SessionOptions session;
  // Each evaluation also fetches all that it computes on the way, inside called functions too.
  bool expose_intermediates = false;
};

// What is on, in this thread. Outside any ModeScope, the defaults.
const RunSettings& CurrentSettings();

namespace internal {
class Evaluator;
}

// Runs this thread's ops in one mode, with fresh state. Each GRAPHKIT_TEST is inside one.
class ModeScope {
 public:
  explicit ModeScope(const RunSettings& settings);
  ModeScope(const ModeScope&) = delete;
  ModeScope& operator=(const ModeScope&) = delete;
  // In function mode, runs the effects that no evaluation has come after.
  ~ModeScope();

 private:
  std::unique_ptr<internal::Evaluator> evaluator_;
};

enum class Placement : uint8_t {
  kCpu,
  kGpuIfAvailable,
  kForceGpu,  // Fails without a GPU, and for an op that would fall back to the CPU.
  kGpuOnly,   // Skips the test without a GPU. In a scope, which cannot skip, it fails.
};

// `session` with its device and its fallback set accordingly.
SessionOptions Placed(SessionOptions session, Placement placement);

// Changes how ops run and are evaluated, in the middle of a test. State is kept.
class SessionScope {
 public:
  explicit SessionScope(const SessionOptions& options);
  explicit SessionScope(Placement placement)
      : SessionScope(Placed(CurrentSettings().session, placement)) {}
  SessionScope(const SessionScope&) = delete;
  SessionScope& operator=(const SessionScope&) = delete;
  ~SessionScope();

 private:
  SessionOptions before_;
};

}  // namespace graphkit::test
