// The processor's floating-point mode: how it rounds, what it traps, and whether it takes denormals
// for zero. Each thread has its own, and a new thread starts with that of its creator.
#pragma once

#include <cstdint>

namespace graphkit {

using FloatMode = uint64_t;

FloatMode CurrentFloatMode();

// Sets this thread's mode until the end of the scope.
class FloatModeScope {
 public:
  explicit FloatModeScope(FloatMode mode);
  FloatModeScope(const FloatModeScope&) = delete;
  FloatModeScope& operator=(const FloatModeScope&) = delete;
  ~FloatModeScope();

 private:
  FloatMode previous_;
};

// Computes as TensorFlow's kernels do until the end of the scope: denormals are zero, results round
// to nearest, and nothing traps. ParallelFor passes that on to its threads. Scopes may nest.
class FlushDenormalsScope {
 public:
  FlushDenormalsScope();
  FlushDenormalsScope(const FlushDenormalsScope&) = delete;
  FlushDenormalsScope& operator=(const FlushDenormalsScope&) = delete;
  ~FlushDenormalsScope();

  // Covers OpenMP's ThreadCount() threads too, until the outermost scope ends. This is for
  // libraries that start parallel regions of their own.
  void ExtendToPool();

  // The mode in which to start a parallel region. OpenMP may make threads for it, which inherit the
  // mode and go on to serve the rest of the program.
  static FloatMode ModeForNewThreads();

 private:
  FlushDenormalsScope& outermost_;
  // These two are used only in the outermost scope.
  FloatMode previous_ = 0;
  int pool_size_ = 0;  // It is 0 until the scope is extended.
};

}  // namespace graphkit
