#include "graphkit/graph/formats/tensorflow/frontend.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/formats/tensorflow/detect_format.h"
#include "graphkit/graph/formats/tensorflow/encode.h"
#include "graphkit/graph/formats/tensorflow/model_files.h"
#include "graphkit/graph/formats/tensorflow/op_signatures.h"
#include "graphkit/graph/formats/tensorflow/read.h"
#include "graphkit/graph/formats/tensorflow/saver.h"
#include "graphkit/graph/formats/tensorflow/served.h"
#include "graphkit/graph/formats/tensorflow/sorted_table.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/model/edit.h"
#include "graphkit/graph/model/storage.h"
#include "graphkit/graph/model/summary.h"
#include "graphkit/kernels/base/file.h"
#include "graphkit/proto/meta_graph.pb.h"

namespace graphkit {
namespace {

namespace fs = std::filesystem;

// Whether a node exists for its effect on state, or has no output at all.
bool IsForEffect(const MetaGraph& meta, const Node& node) {
  const proto::OpDef* signature = meta.FindOpSignature(node.op);
  if (signature == nullptr) return false;
  return signature->output_arg().empty() ||
         std::ranges::any_of(signature->input_arg(), &proto::OpDef::ArgDef::is_ref);
}

class TensorFlow final : public Frontend {
 public:
  using Frontend::MakeMetaGraph;

  absl::Status Locate(ModelParts& model) const override {
    GRAPHKIT_ASSIGN_OR_RETURN(const fs::path file, FindGraphFile(model.path));
    // A training folder stands for another checkpoint each day, so reports say which it was.
    if (std::error_code ignored;
        fs::is_directory(model.path, ignored) && file.stem() != "saved_model")
      model.name =
          DisplayName(file.extension() == ".index" ? file.parent_path() / file.stem() : file);
    model.path = file;
    return absl::OkStatus();
  }

  // Only a checkpoint's index has a magic number.
  bool Recognizes(absl::string_view content) const override { return IsSortedTable(content); }

  absl::Status Read(ModelParts& model, const LoadOptions& options) const override {
    return ReadTensorFlowModel(model, options);
  }

  absl::StatusOr<std::string> Write(const Model& model, Encoding encoding) const override {
    GRAPHKIT_REQUIRE(model.kind() != ModelKind::kCheckpoint, model.name(),
                     ": a checkpoint has no other encoding");
    // An empty file would not load again.
    GRAPHKIT_REQUIRE(!model.binary().empty(), model.name(), ": there is nothing to write");
    const auto message = NewMessage(model.kind());
    GRAPHKIT_REQUIRE(ParseBinary(model.binary(), *message), model.name(),
                     ": a value is damaged, nested too deeply, or a name is not UTF-8");
    if (encoding == Encoding::kBinary) return std::string(model.binary());
    GRAPHKIT_ASSIGN_OR_RETURN(std::string text, SerializeText(*message), model.name());
    return text;
  }

  absl::StatusOr<Model> Rewrite(const Model& model, const MetaGraphEdit& edit) const override {
    return RewriteModel(model, edit, FindBuiltinSignature);
  }

  absl::StatusOr<std::optional<Checkpoint>> OpenCheckpoint(const Model& model) const override {
    const fs::path prefix = CheckpointPrefixOf(model);
    if (std::error_code ignored; prefix.empty() || !fs::exists(prefix.string() + ".index", ignored))
      return std::nullopt;
    GRAPHKIT_ASSIGN_OR_RETURN(Checkpoint checkpoint, Checkpoint::Open(prefix));
    return checkpoint;
  }

  absl::StatusOr<std::map<std::string, Bytes>> ReadAssets(const Model& model) const override {
    return ReadAssetFiles(model);
  }

  absl::Status ExpectNoDataAt(const fs::path& path, const Model& model) const override {
    GRAPHKIT_REQUIRE(!IsDataOf(path, model), DisplayName(path),
                     ": is among the variables or assets of ", model.name(),
                     "; write somewhere else");
    return absl::OkStatus();
  }

  const proto::OpDef* FindSignature(absl::string_view op) const override {
    return FindBuiltinSignature(op);
  }

  OpMeaning MeaningOf(absl::string_view op) const override {
    const Node node{.op = op};
    return {.can_be_fed = absl::StartsWith(op, "Placeholder"),
            .must_be_fed = IsPlaceholder(node),
            .is_constant = op == "Const",
            .is_variable = IsVariable(node),
            .is_call = absl::EndsWith(op, "PartitionedCall"),
            .forwards_weights = op == "VarHandleOp" || op == "VariableV2" ||
                                op == "ReadVariableOp" || op == "Identity",
            .only_waits = op == "NoOp",
            .only_reads = op == "ReadVariableOp",
            .is_identity = op == "Identity",
            .is_identity_of_list = op == "IdentityN",
            .is_switch = absl::EndsWith(op, "Switch"),
            .is_back_edge = op == "NextIteration",
            .is_marker = op == "Output" || op == "Input" || op == "Asset" || op == "Checkpoint"};
  }

  // The placeholders, without the saver's.
  std::vector<NamedTensor> Inputs(const MetaGraph& meta) const override {
    const absl::string_view saver_file =
        SplitTensorName(meta.header().saver_def().filename_tensor_name()).first;
    std::vector<NamedTensor> inputs;
    for (const Node& node : meta.graph().nodes()) {
      if (IsPlaceholder(node) && node.name != saver_file)
        inputs.push_back({std::string(node.name), meta.PlaceholderSpec(node)});
    }
    std::ranges::sort(inputs, {}, &NamedTensor::name);
    return inputs;
  }

  // Savers, initialisers and training steps are not.
  bool CanBeOutput(const MetaGraph& meta, const Node& node) const override {
    const proto::SaverDef& saver = meta.header().saver_def();
    if (node.name == SplitTensorName(saver.save_tensor_name()).first ||
        node.name == saver.restore_op_name() || IsForEffect(meta, node))
      return false;
    const auto is_effect = [&](NodeId id) {
      return meta.graph().node(id).op != "NoOp" && IsForEffect(meta, meta.graph().node(id));
    };
    // A saver's last step passes its file name on, after the write.
    if (node.op == "Identity" && std::ranges::any_of(node.controls, is_effect) &&
        TypeAttr(node, "T") == DType::kString)
      return false;
    return node.op != "VarIsInitializedOp" && !absl::EndsWith(node.op, "Exit");
  }

  std::vector<const Function*> BodiesOf(const MetaGraph& meta, const Graph& graph,
                                        const Node& node) const override {
    std::vector<const Function*> functions = {CalledFunction(meta, node)};
    for (const char* attr : {"then_branch", "else_branch", "body"})
      functions.push_back(
          meta.FindFunction(AttrAs<FunctionName>(graph, node, attr).value_or(FunctionName()).name));
    for (const FunctionName& branch : AttrAs<std::vector<FunctionName>>(graph, node, "branches")
                                          .value_or(std::vector<FunctionName>()))
      functions.push_back(meta.FindFunction(branch.name));
    std::erase(functions, nullptr);
    return functions;
  }

  std::string PlainName(absl::string_view name) const override { return WithoutCalls(name); }

  absl::StatusOr<Model> Serve(const Model& model, const ServeOptions& options) const override {
    GRAPHKIT_ASSIGN_OR_RETURN(ServedParts served, FindServed(model, options));
    ModelParts parts{.name = model.name(), .format = {model.kind(), model.encoding()}};
    parts.meta_graphs.push_back(
        MakeMetaGraph(std::move(served.graph), std::move(served.functions), served.header));
    GRAPHKIT_ASSIGN_OR_RETURN(parts.checkpoint, model.OpenCheckpoint());
    if (served.reads_assets) {
      GRAPHKIT_ASSIGN_OR_RETURN(parts.assets, model.ReadAssets());
      std::erase_if(parts.assets,
                    [](const auto& asset) { return !absl::StartsWith(asset.first, "assets/"); });
    }
    return internal::Storage::ModelOf(std::move(parts));
  }

  void AddToSummary(const MetaGraph& meta, Summary& summary) const override {
    summary.tensorflow_version = meta.header().meta_info_def().tensorflow_version();
    summary.producer_version = meta.producer_version();
  }
};

}  // namespace

const Frontend& TensorFlowFrontend() {
  static const Frontend* const frontend = new TensorFlow;
  return *frontend;
}

Model TensorFlowModelOf(ModelParts parts, Graph graph, std::vector<Function> functions,
                        std::shared_ptr<const proto::MetaGraphDef> header) {
  parts.meta_graphs = {
      static_cast<const TensorFlow&>(TensorFlowFrontend())
          .MakeMetaGraph(std::move(graph), std::move(functions), std::move(header))};
  return internal::Storage::ModelOf(std::move(parts));
}

}  // namespace graphkit
