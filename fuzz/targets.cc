#include "targets.h"

#include "graphkit/graph/diff/canon.h"
#include "graphkit/graph/exec/session.h"
#include "graphkit/graph/formats/protobuf/wire.h"
#include "graphkit/graph/formats/tensorflow/crc32c.h"
#include "graphkit/graph/formats/tensorflow/records.h"
#include "graphkit/graph/formats/tensorflow/sorted_table.h"
#include "graphkit/graph/model/save.h"
#include "graphkit/graph/ops/core/bind.h"
#include "graphkit/graph/ops/registry.h"
#include "graphkit/graph/passes/deduce.h"
#include "graphkit/graph/report/json.h"
#include "graphkit/graph/report/markdown.h"
#include "graphkit/graph/report/text.h"
#include "graphkit/kernels/tensor/format.h"
#include "graphkit/kernels/tensor/memory_budget.h"
#include "graphkit/kernels/tensor/npy.h"
#include "graphkit/kernels/tensor/random.h"
#include "graphkit/testing/temp_folder.h"

namespace graphkit::fuzz {
namespace {

// Enough for the seeds, and too little for one step to take long.
constexpr int64_t kMemory = 4 << 20;
constexpr int64_t kMostElements = 1 << 14;

void Show(const absl::StatusOr<StoredTensor>& tensor) {
  if (!tensor.ok()) return;
  ToString(*tensor);
  if (tensor->spec.shape.num_elements() > kMostElements) return;
  const absl::StatusOr<Tensor> whole = tensor->Expand();
  GRAPHKIT_CHECK(!whole.ok() || whole->spec() == tensor->spec);
}

void DecodeTensor(const std::string& bytes) { Show(StoredTensor::Decode(Bytes::Own(bytes))); }

void DecodeArray(const std::string& bytes) {
  const auto budget = std::make_shared<MemoryBudget>(kMemory);
  const MemoryBudgetScope scope(budget);
  const absl::StatusOr<Tensor> array = DecodeNpy(Bytes::Own(bytes));
  if (!array.ok() || array->size() > kMostElements) return;
  const std::string encoded = EncodeNpy(*array).value();
  GRAPHKIT_CHECK(EncodeNpy(DecodeNpy(Bytes::Own(encoded)).value()).value() == encoded);
}

// The bytes as a whole index; and, to get past the checksums, as its one block with the byte that
// tells its compression.
void ReadCheckpoint(const std::string& bytes) {
  ReadSortedTable(bytes).IgnoreError();
  if (bytes.empty()) return;
  std::string file;
  const auto append = [&](const std::string& block) {
    const std::string handle = Varint(file.size()) + Varint(block.size() - 1);
    file += block + Fixed32(Crc32c().Add(block).Masked());
    return handle;
  };
  const std::string handle = append(bytes);
  std::string footer =
      Varint(0) + Varint(0) +
      append(Cat(Varint(0), Varint(0), Varint(handle.size()), handle, Fixed32(0), Varint(0)));
  footer.resize(40);
  file += footer + "\x57\xfb\x80\x8b\x24\x75\x47\xdb";

  static const test::TempFolder folder;
  [[maybe_unused]] static const auto shard = folder.CopyIn(
      "testdata/checkpoints/kinds/ckpt.data-00000-of-00001", "ckpt.data-00000-of-00001");
  folder.Write("ckpt.index", file);
  const absl::StatusOr<Checkpoint> checkpoint = Checkpoint::Open(folder.path() / "ckpt");
  if (!checkpoint.ok()) return;
  for (const auto& [key, spec] : checkpoint->tensors()) Show(checkpoint->Read(key));
}

void IndexModel(const std::string& bytes) {
  const absl::StatusOr<Model> model = Model::Parse(bytes);
  if (!model.ok()) return;
  if (const absl::StatusOr<Summary> summary = Summarize(*model); summary.ok()) ToJson(*summary);
  CanonicalText(*model).IgnoreError();
  ModelHash(*model, {.ignore_names = true}).IgnoreError();
  Serialize(*model, Encoding::kText).IgnoreError();
}

void Run(const Model& model) {
  const absl::StatusOr<const MetaGraph*> meta = model.MainGraph();
  const absl::StatusOr<Signature> interface = meta.ok() ? FindInterface(**meta, "") : meta.status();
  if (!interface.ok()) return;
  Feeds feeds;
  for (const auto& [key, input] : interface->inputs) {
    Dims dims = input.spec.shape.has_rank() ? input.spec.shape.dims() : Dims{2};
    std::ranges::replace(dims, Shape::kUnknownDim, 2);
    if (!Shape(dims).Validate().ok() || Shape(dims).num_elements() > kMostElements) return;
    const absl::StatusOr<Tensor> value = RandomTensor({input.spec.dtype, dims}, feeds.size(), 0, 3);
    if (value.ok()) feeds[input.name] = *value;
  }
  std::vector<std::string> fetches;
  fetches.reserve(interface->outputs.size());
  for (const auto& [key, output] : interface->outputs) fetches.push_back(output.name);
  for (const RunMode mode : {RunMode::kGraph, RunMode::kEager}) {
    const auto session =
        Session::Create(model, {.mode = mode, .threads = 1, .max_memory = kMemory});
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(200);
    if (session.ok()) session->Run(feeds, fetches, {.deadline = deadline}).IgnoreError();
  }
}

void CompareTwice(const Model& model, const std::string& bytes) {
  const absl::StatusOr<Diff> same = Compare(model, Model::Parse(bytes).value());
  GRAPHKIT_CHECK(!same.ok() || same->equal());
  static const Model& other = *new Model(Model::Load("examples/models/v1.pbtxt").value());
  for (const auto scope : {DiffOptions::Scope::kEverything, DiffOptions::Scope::kServed}) {
    const absl::StatusOr<Diff> diff = Compare(other, model, {.scope = scope});
    if (!diff.ok()) continue;
    ToText(*diff);
    ToMarkdown(*diff);
    ToJson(*diff);
  }
}

void LoadDiffRun(const std::string& bytes) {
  const absl::StatusOr<Model> model = Model::Parse(bytes);
  if (!model.ok()) return;
  CompareTwice(*model, bytes);
  Run(*model);
}

void IndexAndCompare(const std::string& bytes) {
  IndexModel(bytes);
  if (const absl::StatusOr<Model> model = Model::Parse(bytes); model.ok())
    CompareTwice(*model, bytes);
}

void LoadAndRun(const std::string& bytes) {
  if (const absl::StatusOr<Model> model = Model::Parse(bytes); model.ok()) Run(*model);
}

// Runs an op as a graph would, within the memory limit.
void RunOp(absl::string_view op, const std::vector<Tensor>& inputs, const Attrs& attrs = {}) {
  const auto budget = std::make_shared<MemoryBudget>(kMemory);
  const MemoryBudgetScope scope(budget);
  DTypes dtypes;
  for (const Tensor& input : inputs) dtypes.push_back(input.dtype());
  EvaluateAlone(Bind(*FindSignature(op), attrs, dtypes).value(), RefsTo(inputs)).IgnoreError();
}

Tensor Texts(const std::vector<std::string>& texts) {
  return Tensor::Of({std::ssize(texts)}, texts);
}

// Each dtype is asked for in each layout, since the first feature that does not suit ends a call.
void ParseExample(const std::string& bytes) {
  const Tensor none = Texts({});
  const Tensor key = Texts({"f"});
  for (const DType dtype : {DType::kString, DType::kFloat32, DType::kInt64}) {
    const std::vector<DType> one = {dtype};
    const std::vector<DType> splits = {DType::kInt32};
    const Tensor zero = Tensor::Zeros(dtype, {}).value();
    for (const Tensor& examples : {Tensor::Scalar(bytes), Texts({bytes, "", bytes})}) {
      RunOp("ParseExampleV2", {examples, none, key, key, key, zero},
            {{"num_sparse", 1},
             {"sparse_types", one},
             {"ragged_value_types", one},
             {"ragged_split_types", splits},
             {"dense_shapes", std::vector<Shape>{{Shape::kUnknownDim, 1}}}});
      RunOp("ParseSequenceExampleV2",
            {examples, none, none, key, none, key, key, key, Tensor::Of<bool>({1}, {true}), zero},
            {{"context_dense_shapes", std::vector<Shape>(1)},
             {"Nfeature_list_sparse", 1},
             {"Nfeature_list_dense", 1},
             {"feature_list_dense_types", one},
             {"feature_list_sparse_types", one},
             {"feature_list_ragged_value_types", one},
             {"feature_list_ragged_split_types", splits},
             {"feature_list_dense_shapes", std::vector<Shape>{{2}}}});
    }
  }
}

void DecodeImage(const std::string& bytes) {
  const Tensor file = Tensor::Scalar(bytes);
  const int channels = std::array{0, 1, 3, 4}[bytes.size() % 4];
  RunOp("DecodeImage", {file}, {{"channels", channels}, {"dtype", DType::kUInt16}});
  RunOp("DecodeJpeg", {file},
        {{"ratio", 2}, {"try_recover_truncated", channels == 0}, {"acceptable_fraction", 0.5}});
  RunOp("ExtractJpegShape", {file});
}

void ParseText(const std::string& bytes) {
  const Tensor text = Texts({bytes});
  const Tensor start = Tensor::Scalar(bytes.substr(0, bytes.size() % 3));
  const std::vector<Tensor> csv = {text, Texts({"none"}), Tensor::Scalar(1), Tensor::Scalar(1.0F)};
  RunOp("DecodeCSV", csv);
  RunOp("DecodeCSV", csv, {{"select_cols", {0, 2, 3}}, {"use_quote_delim", false}});
  for (const char* op : {"DecodeBase64", "StringToNumber", "StringStrip"}) RunOp(op, {text});
  for (const char* op : {"StringSplit", "StringSplitV2"}) RunOp(op, {text, start});
  for (const char* encoding : {"UTF-8", "UTF-16", "Shift_JIS"})
    RunOp("UnicodeTranscode", {text},
          {{"input_encoding", encoding}, {"output_encoding", "UTF-16-BE"}});
  RunOp("StringUpper", {text}, {{"encoding", "utf-8"}});
  RunOp("Substr", {text, Tensor::Scalar(-3), Tensor::Scalar(2)}, {{"unit", "UTF8_CHAR"}});
  RunOp("StringToHashBucketFast", {text}, {{"num_buckets", 10}});
  RunOp("DecodeRaw", {text}, {{"out_type", DType::kInt16}, {"little_endian", false}});
  RunOp("ParseTensor", {Tensor::Scalar(bytes)}, {{"out_type", DType::kString}});
  ReadRecords(bytes).IgnoreError();
}

}  // namespace

std::map<std::string, Target> Targets() {
  // The targets of the formats differ only in their seeds.
  return {{"onnx", IndexAndCompare},  {"onnx_run", LoadAndRun},       {"tflite", IndexAndCompare},
          {"tflite_run", LoadAndRun}, {"checkpoint", ReadCheckpoint}, {"example", ParseExample},
          {"image", DecodeImage},     {"index", IndexModel},          {"npy", DecodeArray},
          {"run", LoadDiffRun},       {"tensor", DecodeTensor},       {"text", ParseText}};
}

}  // namespace graphkit::fuzz
