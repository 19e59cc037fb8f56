#include "graphkit/graph/formats/onnx/read.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "graphkit/graph/formats/onnx/frontend.h"
#include "graphkit/graph/formats/onnx/graph_reader.h"
#include "graphkit/graph/formats/onnx/schema.h"
#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/kernels/base/throwing.h"
#include "graphkit/proto/meta_graph.pb.h"

namespace graphkit::onnx {
namespace {

// By domain. Of several imports of one, the last holds.
std::map<absl::string_view, int64_t> ReadOpsets(const std::vector<absl::string_view>& encoded) {
  std::map<absl::string_view, int64_t> opsets;
  for (const absl::string_view bytes : encoded) {
    Fields opset(bytes);
    opsets[FullDomain(opset.Text(Entry::kKey))] = opset.Int(Entry::kValue);
  }
  return opsets;
}

OpId IdOf(Fields& function) {
  return {FullDomain(function.Text(FunctionProto::kDomain)), function.Text(FunctionProto::kName),
          function.Text(FunctionProto::kOverload)};
}

class ModelReader {
 public:
  explicit ModelReader(ModelParts& model)
      : model_(model),
        fields_(model.bytes.view),
        library_{.owner = model.bytes.owner,
                 .ir_version = fields_.Int(ModelProto::kIrVersion),
                 .tensors = TensorReader(model.path)} {}

  native::NativeFrontend::Contents Run() && {
    opsets_ = ReadOpsets(fields_.Texts(ModelProto::kOpsets));
    // Opsets came with IR version 3. They are written last, so their lack is a sign of a cut.
    if (library_.ir_version < 3) opsets_.try_emplace(kStandardDomain, 1);
    Ensure(!opsets_.empty(), "imports no opset; it is cut off or damaged");
    ReadFunctions();
    GraphReader reader(library_, "", 0);
    Graph graph = reader.ReadMain(fields_.Child(ModelProto::kGraph));
    DeclareInterface(reader);
    DeclareOps();
    ReadMetadata();

    model_.format.kind = ModelKind::kOnnx;
    model_.data_files = library_.tensors.data_files();
    if (std::string rest = reader.other_fields() + fields_.Rest(); !rest.empty())
      model_.assets["other fields"] = Bytes::Own(std::move(rest));
    return {std::move(graph), std::move(library_.functions), std::move(header_)};
  }

 private:
  // All have their names before any is read, and in an order that is not the file's.
  void ReadFunctions() {
    std::map<OpId, Fields> functions;
    for (const absl::string_view encoded : fields_.Texts(ModelProto::kFunctions)) {
      Fields function(encoded);
      const OpId id = IdOf(function);
      Ensure(functions.emplace(id, std::move(function)).second, "the function ",
             Quote(std::get<1>(id)), " is defined twice");
    }
    for (const auto& [id, function] : functions)
      library_.op_names[id] = library_.FreeFunctionName(library_.NameOf(id));
    for (auto& entry : functions) {
      const std::string name = library_.NameOf(entry.first);
      Within([&] { return Cat("function ", Quote(name)); },
             [&] { ReadFunction(name, entry.second); });
    }
  }

  void ReadFunction(const std::string& name, Fields& fields) {
    GraphReader reader(library_, name + "/", 0);
    Function function = native::MakeFunction(name, reader.ReadFunction(fields));
    auto header = std::make_shared<proto::FunctionDef>(*function.header);
    for (const auto& [domain, version] : ReadOpsets(fields.Texts(FunctionProto::kOpsets))) {
      (*header->mutable_attr())[Printable(Cat(native::kOpsetPrefix, domain))].set_i(version);
      opsets_.try_emplace(domain, version);
    }
    fields.Skip({FunctionProto::kDoc, FunctionProto::kValueInfo, FunctionProto::kMetadata});
    if (const std::string rest = fields.Rest(); !rest.empty())
      (*header->mutable_attr())["(other fields)"].set_s(rest);
    function.header = std::move(header);
    library_.functions.push_back(std::move(function));
  }

  void DeclareInterface(const GraphReader& reader) {
    for (const bool is_input : {true, false}) {
      for (const auto& [name, type] : is_input ? reader.inputs() : reader.outputs()) {
        native::DeclareTensor(*header_, native::kDefaultSignature, is_input, name,
                              {std::string(name), type.spec});
        native::ListTensor(*header_, is_input, name);
      }
    }
  }

  void DeclareOps() {
    for (const auto& [domain, version] : opsets_)
      Collection(Cat(native::kOpsetPrefix, domain)).mutable_int64_list()->add_value(version);
    // Ops of two domains may share a name, and then neither's defaults can be declared.
    std::map<std::string, int> uses;
    for (const auto& [id, name] : library_.op_names) ++uses[name];
    for (const auto& [id, name] : library_.op_names) {
      const absl::string_view domain = std::get<0>(id);
      const proto::OpDef* signature = FindSignature(domain, name, OpsetOf(*header_, domain));
      if (signature == nullptr || uses[name] > 1) continue;
      proto::OpDef& declared =
          *header_->mutable_meta_info_def()->mutable_stripped_op_list()->add_op();
      declared = *signature;
      declared.set_name(name);
    }
  }

  void ReadMetadata() {
    for (const absl::string_view encoded : fields_.Texts(ModelProto::kMetadata)) {
      Fields entry(encoded);
      Collection(Cat(native::kMetadataPrefix, entry.Text(Entry::kKey)))
          .mutable_bytes_list()
          ->add_value(std::string(entry.Text(Entry::kValue)));
    }
    const std::string producer =
        Cat(fields_.Text(ModelProto::kProducer), " ", fields_.Text(ModelProto::kProducerVersion));
    header_->mutable_meta_info_def()->set_meta_graph_version(
        std::string(absl::StripAsciiWhitespace(producer)));
    header_->mutable_graph_def()->mutable_versions()->set_producer(
        static_cast<int32_t>(library_.ir_version));
    fields_.Skip({ModelProto::kDomain, ModelProto::kVersion, ModelProto::kDoc});
  }

  proto::CollectionDef& Collection(const std::string& key) {
    return (*header_->mutable_collection_def())[key];
  }

  ModelParts& model_;
  Fields fields_;
  Library library_;
  std::map<absl::string_view, int64_t> opsets_;
  std::shared_ptr<proto::MetaGraphDef> header_ = std::make_shared<proto::MetaGraphDef>();
};

}  // namespace

native::NativeFrontend::Contents ReadModel(ModelParts& model) {
  Ensure(std::ssize(model.bytes.view) <= kMaxMessageBytes,
         "an ONNX file must be under 2 GiB; larger weights belong in external data");
  return ModelReader(model).Run();
}

}  // namespace graphkit::onnx
