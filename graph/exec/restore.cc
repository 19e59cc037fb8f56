#include "graphkit/graph/exec/restore.h"

#include <numeric>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/formats/tensorflow/inline.h"
#include "graphkit/graph/formats/tensorflow/saver.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/model/topology.h"
#include "graphkit/graph/ops/core/node_traits.h"
#include "graphkit/graph/ops/registry.h"
#include "graphkit/graph/passes/prune.h"
#include "graphkit/proto/meta_graph.pb.h"

namespace graphkit {
namespace {

namespace fs = std::filesystem;

// `slice` is such as "10 4 0,5:-": the whole shape, then for each axis a start and a length, or
// "-".
absl::StatusOr<Tensor> TakeSlice(const Tensor& whole, absl::string_view slice) {
  const std::vector<absl::string_view> extents =
      absl::StrSplit(slice.substr(slice.rfind(' ') + 1), ':');
  Tensor part = whole;
  bool fits = std::ssize(extents) == whole.rank();
  for (int axis = 0; fits && axis < whole.rank(); ++axis) {
    if (extents[axis] == "-") continue;
    const std::pair<absl::string_view, absl::string_view> range =
        absl::StrSplit(extents[axis], ',');
    int64_t start = 0;
    int64_t length = 0;
    fits = absl::SimpleAtoi(range.first, &start) && absl::SimpleAtoi(range.second, &length) &&
           start >= 0 && length >= 0 && length <= whole.dim(axis) - start;
    if (fits) part = part.Slice(axis, start, length);
  }
  GRAPHKIT_REQUIRE(fits, "the slice ", Quote(slice), " does not suit the checkpoint's ",
                   whole.spec());
  return part.Clone();
}

absl::StatusOr<Tensors> Read(const Checkpoint& checkpoint,
                             const std::vector<SavedTensor>& tensors) {
  Tensors values;
  for (const auto& [key, slice] : tensors) {
    GRAPHKIT_ASSIGN_OR_RETURN(const StoredTensor stored, checkpoint.Read(key));
    GRAPHKIT_ASSIGN_OR_RETURN(values.emplace_back(), stored.Expand(), "variable ", Quote(key));
    if (slice.empty()) continue;
    GRAPHKIT_ASSIGN_OR_RETURN(values.back(), TakeSlice(values.back(), slice), "variable ",
                              Quote(key));
  }
  return values;
}

std::string ResourceKeyOf(const Node& node) {
  return Resources::Key(StringAttr(node, "container").value_or(""),
                        StringAttr(node, "shared_name").value_or(""), node.name);
}

absl::Status ConnectCheckpoint(const MetaGraph& meta, const Checkpoint& checkpoint,
                               Resources& resources) {
  Graph graph = meta.graph();
  std::vector<NodeId> nodes(graph.size());
  std::iota(nodes.begin(), nodes.end(), 0);
  if (const NodeId restore =
          graph.Find(SplitTensorName(meta.header().saver_def().restore_op_name()).first);
      restore != kNoNode) {
    GRAPHKIT_RETURN_IF_ERROR(Inliner(meta, graph, FindSignature).InlineBefore({restore}),
                             "the saver");
    nodes = DependencyOrder(graph, {restore});
  }
  std::map<NodeId, std::vector<SavedTensor>> restored = RestoredTensors(graph, nodes);
  if (restored.empty()) {
    for (NodeId id = 0; id < graph.size(); ++id) {
      const Node& node = graph.node(id);
      if (IsVariable(node)) restored[id] = {{.key = std::string(node.name)}};
    }
  }
  for (auto& [id, tensors] : restored) {
    resources.saved[ResourceKeyOf(graph.node(id))] = [checkpoint, tensors = std::move(tensors)] {
      return Read(checkpoint, tensors);
    };
  }
  return absl::OkStatus();
}

fs::path AssetPath(const Model& model, absl::string_view name) {
  return model.path().parent_path() / "assets" / std::string(name);
}

// TensorFlow 1 names a variable's initialiser after it, and only an initialiser fills a static
// table. They come in the order in which they were made, so one may read the variables before it.
std::vector<std::string> Initializers(const Model& model, const Executor& executor) {
  const Graph& graph = executor.meta.graph();
  const bool has_init_op = !InitOps(model, executor.meta).empty();
  std::vector<std::string> names;
  for (const Node& node : graph.nodes()) {
    if (KindOf(node) != OpKind::kSetContent || node.inputs.empty()) continue;
    const Node& target = graph.node(node.inputs[0].node);
    if (IsVariable(target) ? node.name == Cat(target.name, "/Assign") &&
                                 !executor.resources.saved.contains(ResourceKeyOf(target))
                           : absl::StartsWith(target.op, "HashTable") && !has_init_op)
      names.emplace_back(node.name);
  }
  return names;
}

}  // namespace

// TensorFlow 1 kept them in a collection.
absl::Status ConnectStorage(const Model& model, const MetaGraph& meta, const fs::path& checkpoint,
                            Resources& resources) {
  GRAPHKIT_ASSIGN_OR_RETURN(const auto files, model.ReadAssets());
  for (const auto& [path, content] : files) {
    absl::string_view name = path;
    if (!absl::ConsumePrefix(&name, "assets/")) continue;
    resources.assets[std::string(name)] = resources.assets[AssetPath(model, name)] = content;
  }
  std::optional<Checkpoint> opened;
  if (checkpoint.empty()) {
    GRAPHKIT_ASSIGN_OR_RETURN(opened, model.OpenCheckpoint());
  } else {
    GRAPHKIT_ASSIGN_OR_RETURN(opened,
                              Checkpoint::Open(checkpoint.extension() == ".index"
                                                   ? fs::path(checkpoint).replace_extension()
                                                   : checkpoint));
  }
  return opened ? WithContext(ConnectCheckpoint(meta, *opened, resources), model.name())
                : absl::OkStatus();
}

bool HasState(const MetaGraph& meta, const Program& program) {
  bool found = false;
  ForEachReachableOp(meta, program, [&](const Node& node, bool /*is_nested*/) {
    const Op* op = FindOp(node.op);
    found = found || (op != nullptr && op->effect == Effect::kNamesResource);
  });
  return found;
}

absl::StatusOr<InitOp> FindInitOp(const Model& model, const MetaGraph& meta,
                                  const StopCondition& stop) {
  InitOp init;
  Request request = {.targets = InitOps(model, meta)};
  if (request.targets.empty()) return init;
  for (const proto::AssetFileDef& asset : AssetsOf(meta.header())) {
    if (std::ranges::count(request.feeds, asset.tensor_info().name()) > 0) continue;
    request.feeds.push_back(asset.tensor_info().name());
    init.feeds.push_back(Tensor::Scalar(AssetPath(model, asset.filename()).string()));
  }
  GRAPHKIT_ASSIGN_OR_RETURN(init.program, Prune(meta, request, stop), "the init op");
  return init;
}

absl::Status RunInitOp(const Model& model, Executor& executor, const RunOptions& options) {
  const RunOptions unprofiled = {.deadline = options.deadline, .cancel = options.cancel};
  if (executor.initializes) {
    GRAPHKIT_ASSIGN_OR_RETURN(
        Program program,
        Prune(executor.meta, Request{.targets = Initializers(model, executor)},
              StopConditionOf(options)),
        "the initialisers");
    GRAPHKIT_RETURN_IF_ERROR(
        Subroutine(executor, std::move(program)).Run({}, {unprofiled}).status(),
        "the initialisers");
  }
  GRAPHKIT_ASSIGN_OR_RETURN(InitOp init,
                            FindInitOp(model, executor.meta, StopConditionOf(options)));
  if (init.program.targets.empty()) return absl::OkStatus();
  return WithContext(Subroutine(executor, std::move(init.program))
                         .Run(std::move(init.feeds), {unprofiled})
                         .status(),
                     "the init op");
}

}  // namespace graphkit
