#include "graphkit/testing/run_settings.h"

#include "graphkit/testing/detail/evaluator.h"
#include "graphkit/testing/process.h"
#include "gtest/gtest.h"

namespace graphkit::test {

using internal::Evaluator;

std::string ToString(Mode mode) {
  return mode == Mode::kEager ? "eager" : mode == Mode::kGraph ? "graph" : "function";
}

const RunSettings& CurrentSettings() { return Evaluator::Current().settings(); }

ModeScope::ModeScope(const RunSettings& settings)
    : evaluator_(std::make_unique<Evaluator>(settings)) {}

ModeScope::~ModeScope() {
  if (const absl::Status status = evaluator_->RunPendingEffects(); !status.ok())
    ADD_FAILURE() << "The traced function fails at its end: " << status.message();
}

SessionOptions Placed(SessionOptions session, Placement placement) {
  const bool on_cpu = placement == Placement::kCpu ||
                      (placement == Placement::kGpuIfAvailable && !IsGpuAvailable());
  session.device = on_cpu ? "cpu" : "gpu";
  session.cpu_fallback = session.cpu_fallback && placement != Placement::kForceGpu;
  return session;
}

SessionScope::SessionScope(const SessionOptions& options) : before_(CurrentSettings().session) {
  Evaluator::Current().Configure(options);
}

SessionScope::~SessionScope() { Evaluator::Current().Configure(before_); }

}  // namespace graphkit::test
