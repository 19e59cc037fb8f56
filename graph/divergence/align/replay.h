#pragma once

#include <functional>
#include <list>

#include "graphkit/graph/divergence/traced_run.h"
#include "graphkit/graph/lower/numerics.h"

namespace graphkit::divergence {

// One model's run, any of whose tensors can be asked for at any time, or replaced. It keeps the
// recent ones, and computes the others again. Errors are thrown.
class Replay {
 public:
  // `run` has not advanced. Both must outlive this object.
  Replay(const TracedRun& run, const Numerics& numerics);

  const TracedRun& run() const { return run_; }
  const Node& node(NodeId id) const { return run_.node(id); }
  const Step& step(NodeId id) const { return run_.program().steps[id]; }
  // The nodes that depend on the inputs, in order, and a node's place among them.
  const std::vector<NodeId>& order() const { return order_; }
  int place(NodeId id) const { return places_[id]; }
  // A node's outputs that are used or fetched.
  const std::vector<Endpoint>& OutputsOf(NodeId id) const { return outputs_[id]; }
  // Its inputs that are not constant, if their values matter to it.
  std::vector<Endpoint> SourcesOf(NodeId id) const;
  // Whether it has a matrix or a filter as a constant input.
  bool IsLayer(NodeId id) const;
  // Whether its results are only elements of its inputs.
  bool OnlyMoves(NodeId id) const;
  // As the file has it.
  std::string NameOf(Endpoint tensor) const { return run_.TensorName(tensor); }
  // Null if there is none.
  const Quantizer* QuantizerOf(Endpoint tensor) const { return numerics_.Find(NameOf(tensor)); }

  // Null if it is dead.
  Tensor Value(Endpoint tensor);
  // As contiguous float32, dequantised. Null if it has no such form.
  Tensor Real(Endpoint tensor);
  // `real` as that tensor would hold it, whose dtype is given.
  Tensor Stored(Endpoint tensor, const Tensor& real, DType dtype) const;

  // From now on the tensor, which may be a constant, is what `make` gives; or itself again, if that
  // is null.
  void Replace(Endpoint tensor, std::function<Tensor()> make);
  std::function<Tensor()> ReplacementOf(Endpoint tensor) const {
    return replaced_.contains(tensor) ? replaced_.at(tensor).make : nullptr;
  }
  void RestoreAll();

  // How many nodes it has run so far.
  int64_t work() const { return work_; }

 private:
  struct Replacement {
    std::function<Tensor()> make;
    Tensor value;
  };
  struct Entry {
    bool is_known = false;
    bool is_pinned = false;  // It cannot be computed a second time.
    int holds = 0;
    Tensors values;
    int64_t bytes = 0;
    std::optional<std::list<NodeId>::iterator> in_recent;
  };

  std::vector<Endpoint> NeedsOf(NodeId id) const;
  bool IsComputed(Endpoint tensor) const {
    return !run_.IsConstant(tensor.node) && !replaced_.contains(tensor);
  }
  void ComputeWithAncestors(NodeId id);
  void Compute(NodeId id);
  Tensor Lookup(Endpoint tensor);
  void Touch(NodeId id, int64_t more_bytes);
  void Forget(NodeId id);
  void Trim();

  const TracedRun& run_;
  const Numerics& numerics_;
  std::vector<NodeId> order_;
  std::vector<int> places_;  // These three are by NodeId.
  std::vector<std::vector<Endpoint>> outputs_;
  std::vector<Entry> entries_;
  std::map<Endpoint, Replacement> replaced_;
  std::list<NodeId> recent_;  // The one that was used last comes last.
  int64_t bytes_ = 0;
  int furthest_ = -1;  // The last place that has been computed.
  int64_t work_ = 0;
};

}  // namespace graphkit::divergence
