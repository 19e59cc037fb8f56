#include "graphkit/graph/formats/tflite/read.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "graphkit/graph/formats/tflite/frontend.h"
#include "graphkit/graph/formats/tflite/subgraph_reader.h"
#include "graphkit/proto/meta_graph.pb.h"

namespace graphkit::tflite {
namespace {

OpCode ReadOpCode(FlatTable& table) {
  // Codes outgrew a byte, and so have a second field. Old files lack it.
  const int64_t code = std::max<int64_t>(table.Number<int8_t>(OpCodeSlots::kOldCode),
                                         table.Number<int32_t>(OpCodeSlots::kCode));
  const absl::string_view custom = table.Text(OpCodeSlots::kCustomName);
  OpCode op{.builtin = Schema::Get().FindOp(code),
            .version = table.Number<int32_t>(OpCodeSlots::kVersion, 1)};
  table.Finish("an op code");
  op.name = op.builtin != nullptr ? op.builtin->signature.name() : Cat("BUILTIN_", code);
  if (op.name != "CUSTOM") return op;
  const bool is_taken = Schema::Get().FindOp(custom) != nullptr || custom.empty() ||
                        absl::StartsWith(custom, "_") || absl::StrContains(custom, "::") ||
                        custom == native::kInputOp || custom == kConstantOp ||
                        custom == kVariableOp || custom == kUnwrittenOp;
  return {
      .name = Cat(is_taken ? "custom::" : "", custom), .is_custom = true, .version = op.version};
}

absl::string_view ReadBuffer(FlatFile& file, FlatTable& buffer) {
  const absl::string_view data = buffer.Vector(BufferSlots::kData, 1);
  const auto offset = buffer.Number<uint64_t>(BufferSlots::kOffset);
  const auto size = buffer.Number<uint64_t>(BufferSlots::kSize);
  buffer.Finish("a buffer");
  return offset > 1 ? file.Range(offset, size) : data;
}

// Labels and vocabularies are a zip archive at the end of the file. They are stored as they are,
// and their dates do not count.
std::map<std::string, absl::string_view> ReadAttachedFiles(absl::string_view content) {
  constexpr size_t kEndRecord = 22;
  constexpr size_t kDirectoryEntry = 46;
  constexpr size_t kLocalHeader = 30;
  const auto number = [&](size_t at, size_t width) {
    size_t value = 0;
    Ensure(at <= content.size() && width <= content.size() - at, "its attached files are damaged");
    std::memcpy(&value, content.data() + at, width);
    return value;
  };
  std::map<std::string, absl::string_view> files;
  const size_t end = content.size() - std::min(content.size(), kEndRecord);
  if (!absl::StartsWith(content.substr(end), "PK\5\6")) return files;
  size_t entry = end - number(end + 12, 4);
  // Offsets count from the start of the archive, or from that of the model.
  const size_t base = entry - number(end + 16, 4);
  for (size_t count = number(end + 10, 2); count > 0; --count) {
    const size_t local = base + number(entry + 42, 4);
    const size_t data = local + kLocalHeader + number(local + 26, 2) + number(local + 28, 2);
    const size_t name_size = number(entry + 28, 2);
    Ensure(entry <= end && data <= end, "its attached files are damaged");
    files[std::string(content.substr(entry + kDirectoryEntry, name_size))] =
        content.substr(data, number(entry + 20, 4));
    entry += kDirectoryEntry + name_size + number(entry + 30, 2) + number(entry + 32, 2);
  }
  return files;
}

class ModelReader {
 public:
  explicit ModelReader(ModelParts& model)
      : model_(model), file_(model.bytes.view), root_(file_.Root()), shared_{.file = file_} {}

  native::NativeFrontend::Contents Run() && {
    constexpr uint32_t kSchemaVersion = 3;
    const auto version = root_.Number<uint32_t>(ModelSlots::kVersion);
    Ensure(version == kSchemaVersion, "is a TensorFlow Lite file of schema version ", version,
           ", and not ", kSchemaVersion);
    for (FlatTable& table : root_.Children(ModelSlots::kOpCodes))
      shared_.op_codes.push_back(ReadOpCode(table));
    shared_.has_state = std::ranges::any_of(shared_.op_codes, [](const OpCode& op) {
      return op.name == "VAR_HANDLE" || op.name == "HASHTABLE" || op.name == "CALL_ONCE" ||
             absl::StartsWith(op.name, "Flex");
    });
    for (FlatTable& table : root_.Children(ModelSlots::kBuffers)) {
      shared_.buffers.push_back(Within([&] { return Cat("buffer ", shared_.buffers.size()); },
                                       [&] { return ReadBuffer(file_, table); }));
    }
    subgraphs_ = root_.Children(ModelSlots::kSubgraphs);
    Ensure(!subgraphs_.empty(), "has no subgraph");
    Graph graph = ReadEntries();
    std::vector<Function> functions = ReadFunctions();
    ReadMetadata();
    root_.Finish("the model");

    model_.format.kind = ModelKind::kTfLite;
    model_.skipped_field = file_.unknown();
    return {std::move(graph), std::move(functions), std::move(header_)};
  }

 private:
  // The first subgraph, and those of the signatures in the order of their keys.
  Graph ReadEntries() {
    std::map<absl::string_view, FlatTable> signatures;
    for (FlatTable& table : root_.Children(ModelSlots::kSignatures)) {
      const absl::string_view key = table.Text(SignatureSlots::kKey);
      Ensure(signatures.emplace(key, table).second, "has the signature ", Quote(key), " twice");
    }
    native::Assembler out(model_.bytes.owner);
    const auto name_subgraph = [&](int64_t index) { return NameSubgraph(index); };
    std::map<int64_t, SubgraphReader> readers;
    const auto read = [&](int64_t index, const std::string& scope) -> SubgraphReader& {
      const auto [entry, is_new] =
          readers.try_emplace(index, shared_, SubgraphAt(index), name_subgraph, out, scope);
      if (!is_new) return entry->second;
      entry->second.Read(/*is_function=*/false);
      Collection(native::kSubgraphEnds).mutable_int64_list()->add_value(out.graph().size());
      entries_.insert(index);
      return entry->second;
    };

    SubgraphReader& main = read(0, "");
    bool main_has_signature = false;
    for (auto& [key, table] : signatures) {
      const int64_t index = table.Number<uint32_t>(SignatureSlots::kSubgraph);
      main_has_signature |= index == 0;
      Within([key = key] { return Cat("signature ", Quote(key)); },
             [&, key = key, &table = table] {
               ReadSignature(key, table, read(index, Cat(key, "/")));
             });
    }
    DeclareMain(main, main_has_signature || signatures.contains(native::kDefaultSignature));
    return std::move(out).Finish();
  }

  void ReadSignature(absl::string_view key, FlatTable& signature, SubgraphReader& reader) {
    for (const int slot : {SignatureSlots::kInputs, SignatureSlots::kOutputs}) {
      for (FlatTable& entry : signature.Children(slot)) {
        native::DeclareTensor(*header_, key, slot == SignatureSlots::kInputs,
                              entry.Text(NamedIndexSlots::kName),
                              reader.TensorAt(entry.Number<uint32_t>(NamedIndexSlots::kIndex)));
        entry.Finish("a signature");
      }
    }
    signature.Skip(SignatureSlots::kOldTag);
    signature.Finish("a signature");
  }

  void DeclareMain(SubgraphReader& main, bool has_signature) {
    for (const bool is_input : {true, false}) {
      for (int position = 0; const int32_t index : is_input ? main.inputs() : main.outputs()) {
        const NamedTensor tensor = main.TensorAt(index);
        native::ListTensor(*header_, is_input, tensor.name);
        const bool is_named = native::WithoutRepeatMark(tensor.name) == tensor.name;
        const std::string place = Cat(is_input ? "input " : "output ", position++);
        if (!has_signature)
          native::DeclareTensor(*header_, native::kDefaultSignature, is_input,
                                is_named ? tensor.name : place, tensor);
      }
    }
  }

  FlatTable SubgraphAt(int64_t index) const {
    Ensure(index >= 0 && index < std::ssize(subgraphs_), "there is no subgraph ", index, " among ",
           subgraphs_.size());
    return subgraphs_[index];
  }

  // A node whose op is a function's name would be taken for a call, so no name may be an op's.
  FunctionName NameSubgraph(int64_t index) {
    FlatTable subgraph = SubgraphAt(index);
    const auto [entry, is_new] = function_names_.try_emplace(index);
    if (!is_new) return {.name = entry->second};
    if (taken_.empty()) {
      taken_ = {"",
                std::string(native::kInputOp),
                std::string(kConstantOp),
                std::string(kVariableOp),
                std::string(kUnwrittenOp),
                "_Arg",
                "_Retval"};
      for (const OpCode& op : shared_.op_codes) taken_.insert(op.name);
    }
    std::string& name = entry->second = Printable(subgraph.Text(SubgraphSlots::kName));
    if (native::WithoutRepeatMark(name) != name) name += Cat(native::kRepeatMark, index);
    while (!taken_.insert(name).second) name += Cat(native::kRepeatMark, index);
    unread_.push_back(index);
    return {.name = name};
  }

  std::vector<Function> ReadFunctions() {
    for (int64_t index = 0; index < std::ssize(subgraphs_); ++index) {
      if (!entries_.contains(index)) NameSubgraph(index);
    }
    std::vector<Function> functions;
    const auto name_subgraph = [&](int64_t index) { return NameSubgraph(index); };
    while (!unread_.empty()) {
      const int64_t index = unread_.back();
      unread_.pop_back();
      const std::string name = function_names_[index];
      Within([&] { return Cat("subgraph ", Quote(name)); },
             [&] {
               native::Assembler out(model_.bytes.owner);
               SubgraphReader(shared_, subgraphs_[index], name_subgraph, out)
                   .Read(/*is_function=*/true);
               functions.push_back(native::MakeFunction(name, std::move(out).Finish()));
             });
    }
    return functions;
  }

  void ReadMetadata() {
    // These only tell how the file was made.
    constexpr auto kOfProducer =
        std::to_array<absl::string_view>({"min_runtime_version", "CONVERSION_METADATA",
                                          "debug_metadata", "keep_stablehlo_constant"});
    const auto add = [&](absl::string_view key, absl::string_view bytes) {
      file_.Charge(bytes.size());
      Collection(Cat(native::kMetadataPrefix, key))
          .mutable_bytes_list()
          ->add_value(std::string(bytes));
    };
    const auto buffer = [&](int64_t index) {
      Ensure(index >= 0 && index < std::ssize(shared_.buffers), "its metadata is in buffer ", index,
             ", but there are ", shared_.buffers.size());
      return shared_.buffers[index];
    };
    for (FlatTable& entry : root_.Children(ModelSlots::kMetadata)) {
      const absl::string_view key = entry.Text(NamedIndexSlots::kName);
      const absl::string_view bytes = buffer(entry.Number<uint32_t>(NamedIndexSlots::kIndex));
      if (std::ranges::count(kOfProducer, key) == 0) add(key, bytes);
      entry.Finish("the metadata");
    }
    for (const int32_t index : root_.Numbers<int32_t>(ModelSlots::kMetadataBuffers))
      add("without a name", buffer(index));
    for (const auto& [name, bytes] : ReadAttachedFiles(model_.bytes.view))
      add(Cat("file ", name), bytes);
    header_->mutable_meta_info_def()->set_meta_graph_version(
        std::string(root_.Text(ModelSlots::kDescription)));
  }

  proto::CollectionDef& Collection(absl::string_view key) {
    return (*header_->mutable_collection_def())[std::string(key)];
  }

  ModelParts& model_;
  FlatFile file_;
  FlatTable root_;
  SharedTables shared_;
  std::vector<FlatTable> subgraphs_;
  std::set<int64_t> entries_;
  std::map<int64_t, std::string> function_names_;
  std::set<std::string> taken_;
  std::vector<int64_t> unread_;
  std::shared_ptr<proto::MetaGraphDef> header_ = std::make_shared<proto::MetaGraphDef>();
};

}  // namespace

native::NativeFrontend::Contents ReadModel(ModelParts& model) { return ModelReader(model).Run(); }

}  // namespace graphkit::tflite
