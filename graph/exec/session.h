#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "graphkit/graph/exec/run_options.h"
#include "graphkit/graph/model/model.h"

namespace graphkit {

enum class RunMode : uint8_t {
  kGraph,  // Plans ahead.
  kEager,  // One op at a time, each finding its shapes and its memory as it comes.
};

// What runs the convolutions and matrix products of float32 on the CPU.
enum class CpuKernels : uint8_t {
  kAuto,    // graphkit's own kernels for constant weights with channels last, and else oneDNN's.
  kOneDnn,  // oneDNN's for all that it takes. Fusions and results stay the same, up to float
            // rounding.
};

struct SessionOptions {
  friend bool operator==(const SessionOptions&, const SessionOptions&) = default;

  RunMode mode = RunMode::kGraph;
  // Folds constants and fuses ops, in graph mode. Results differ only by float rounding.
  bool optimize = true;
  // When off, `optimize` only folds constants.
  bool fuse = true;
  // "cpu", "gpu" or "gpu:1".
  std::string device = "cpu";
  // Whether an op that the device lacks runs on the CPU. If not, it is an error.
  bool cpu_fallback = true;
  // Rules out kernels whose rounding can vary from run to run. The CPU has none.
  bool deterministic = false;
  // Lets a GPU round the factors of float32 products to TF32's 10 bits, which is faster.
  bool allow_tf32 = false;
  // 0 is OMP_NUM_THREADS, or else all the cores that the container's CPU quota allows.
  int threads = 0;
  // How many sets of feed and fetch names are remembered, and for each, how many sets of shapes.
  int max_plans = 16;
  // Bytes for all the session's tensors on the host, with results that are still held. Past that, a
  // run gives ResourceExhausted. 0 is all that the machine has.
  int64_t max_memory = 0;
  // The prefix of a checkpoint to restore from, in place of the model's own.
  std::filesystem::path checkpoint;
  CpuKernels kernels = CpuKernels::kAuto;
  // For a TensorFlow 1 graph: runs the initialisers of the variables that no checkpoint holds, and
  // of the tables that no init op fills.
  bool initialize = false;
};

// Values by tensor name: "x", or "x:1" for another output. Any tensor can be fed, and what would
// have computed it is then not needed.
using Feeds = std::map<std::string, Tensor>;

// Runs a model's main graph on the device in its options, whatever devices the file names.
//
//   GRAPHKIT_ASSIGN_OR_RETURN(const Session session, Session::Create(model));
//   GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<Tensor> results,
//                             session.Run({{"image", image}}, {"logits"}));
//
// Variables and tables start as the model's checkpoint and its init op have them, and keep their
// state from run to run. The first run with a set of feeds, feed shapes and fetches makes a plan,
// which later runs reuse. Run is thread-safe. Copies of a Session share everything. A child process
// may go on using one, if no other thread was in a run when it was forked. Errors name the
// model and the node.
class Session {
 public:
  static absl::StatusOr<Session> Create(const Model& model, const SessionOptions& options = {});

  // A session of a later state of the graph. The two share their variables, tables and random
  // streams, by name. No checkpoint is read, and no init op runs.
  absl::StatusOr<Session> Extend(const Model& grown, const SessionOptions& options = {}) const;

  // One new tensor per fetch. The feeds are only read, and may be on any device. A tensor inside a
  // called function is named "call/tensor", after the node that calls it.
  absl::StatusOr<std::vector<Tensor>> Run(const Feeds& feeds,
                                          const std::vector<std::string>& fetches,
                                          const RunOptions& options = {}) const;

  // All the outputs of one of the model's signatures. Both maps go by the signature's keys. An
  // input that is left out takes the signature's default value, if it has one.
  absl::StatusOr<std::map<std::string, Tensor>> RunSignature(absl::string_view signature,
                                                             const Feeds& inputs,
                                                             const RunOptions& options = {}) const;

  // "node (Op)" for each node that has so far been left to the CPU because the GPU lacks its
  // kernel.
  std::vector<std::string> CpuFallbacks() const;

 private:
  class Impl;
  explicit Session(std::shared_ptr<Impl> impl);

  std::shared_ptr<Impl> impl_;
};

}  // namespace graphkit
