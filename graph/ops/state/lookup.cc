// Ops on lookup tables.
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "graphkit/graph/ops/core/families.h"
#include "graphkit/graph/ops/core/resources.h"
#include "graphkit/graph/ops/state/lookup_table.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit {
namespace {

enum class Kind : uint8_t { kStatic, kMutable, kDense };

absl::StatusOr<std::shared_ptr<LookupTable>> MakeTable(Kind kind, const EvaluateContext& c) {
  const DType key = c.attr<DType>("key_dtype");
  const Spec value = {c.attr<DType>("value_dtype"), c.attrs().GetOr("value_shape", Shape{})};
  GRAPHKIT_RETURN_IF_ERROR(value.shape.Validate());
  if (SizeOf(key) == 0 || SizeOf(value.dtype) == 0)
    return Unimplemented("tables from ", key, " to ", value.dtype, " are not supported");
  if (kind != Kind::kDense) return MakeHashTable(key, value, kind == Kind::kStatic);
  return MakeDenseTable(value, {.empty_key = c.input(0),
                                .deleted_key = c.input(1),
                                .buckets = c.attr<int64_t>("initial_num_buckets"),
                                .max_load_factor = c.attr<float>("max_load_factor")});
}

// The first versions of these ops give a reference to a string in place of a resource.
template <Kind kKind, bool kReference = false>
absl::StatusOr<Tensors> NameTable(const EvaluateContext& c) {
  const auto make = [&](const SavedState& saved) -> absl::StatusOr<std::shared_ptr<Object>> {
    GRAPHKIT_ASSIGN_OR_RETURN(std::shared_ptr<LookupTable> table, MakeTable(kKind, c));
    if (saved == nullptr) return table;
    GRAPHKIT_ASSIGN_OR_RETURN(Tensors content, saved());
    GRAPHKIT_REQUIRE(content.size() == 2, "the checkpoint holds no table for it");
    for (Tensor& part : content) {
      GRAPHKIT_ASSIGN_OR_RETURN(part, part.Contiguous());
    }
    GRAPHKIT_RETURN_IF_ERROR(table->Import(content[0], content[1]), "the checkpoint");
    return table;
  };
  GRAPHKIT_ASSIGN_OR_RETURN(std::shared_ptr<Object> table, Resources::Of(c, make));
  return Tensors{Tensor::Handle(kReference ? ReferenceTo(DType::kString) : DType::kResource,
                                std::move(table))};
}

absl::StatusOr<Tensors> NoOutputs(const absl::Status& status) {
  GRAPHKIT_RETURN_IF_ERROR(status);
  return Tensors{};
}

absl::StatusOr<Shapes> FindShape(const ShapeContext& c) {
  const LookupTable* table = c.input(0).object<LookupTable>();
  if (table == nullptr) return NotYetKnown();
  return Shapes{JoinShapes(c.shape(1), table->value_spec().shape)};
}

absl::StatusOr<Tensors> Find(LookupTable& table, const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor values, table.Find(c.input(1), c.input(2)));
  return Tensors{std::move(values)};
}

absl::StatusOr<Tensors> Insert(LookupTable& table, const EvaluateContext& c) {
  return NoOutputs(table.Insert(c.input(1), c.input(2)));
}

absl::StatusOr<Tensors> Remove(LookupTable& table, const EvaluateContext& c) {
  return NoOutputs(table.Remove(c.input(1)));
}

absl::StatusOr<Tensors> Import(LookupTable& table, const EvaluateContext& c) {
  return NoOutputs(table.Import(c.input(1), c.input(2)));
}

absl::StatusOr<Tensors> Export(LookupTable& table, const EvaluateContext& /*c*/) {
  return table.Export();
}

absl::StatusOr<Tensors> Size(LookupTable& table, const EvaluateContext& /*c*/) {
  return Tensors{Tensor::Scalar(table.size())};
}

// The name is only looked up among the model's assets, and is never opened.
absl::StatusOr<std::vector<absl::string_view>> VocabularyLines(const EvaluateContext& c) {
  GRAPHKIT_RETURN_IF_ERROR(c.ExpectScalar(1, "the file name"));
  const std::string& path = c.input(1).data<std::string>()[0];
  const auto& assets = c.environment().resources().assets;
  auto asset = assets.find(path);
  if (asset == assets.end()) asset = assets.find(path.substr(path.find_last_of("/\\") + 1));
  if (asset == assets.end()) return NotFound(Quote(path), " is not among the model's assets");

  std::vector<absl::string_view> lines = absl::StrSplit(asset->second.view, '\n');
  if (lines.back().empty()) lines.pop_back();
  if (const int64_t size = c.attr<int64_t>("vocab_size"); size != -1) {
    GRAPHKIT_REQUIRE(size <= std::ssize(lines), Quote(path), " has ",
                     Plural(std::ssize(lines), "line"), ", not ", size);
    lines.resize(size);
  }
  for (absl::string_view& line : lines) {
    absl::ConsumeSuffix(&line, "\r");
    GRAPHKIT_REQUIRE(!line.empty(), Quote(path), ": line ", &line - lines.data() + 1, " is empty");
  }
  return lines;
}

template <typename Number, bool (*kParse)(absl::string_view, Number*)>
absl::StatusOr<Tensor> ParseNumbers(const std::vector<std::string>& texts, DType dtype) {
  std::vector<Number> numbers(texts.size());
  for (size_t i = 0; i < texts.size(); ++i) {
    GRAPHKIT_REQUIRE(kParse(texts[i], &numbers[i]), "line ", i + 1,
                     " of the vocabulary: ", Quote(texts[i]), " is not a ", dtype);
  }
  return Cast(Tensor::Of({std::ssize(numbers)}, numbers), dtype);
}

absl::StatusOr<Tensor> Column(const EvaluateContext& c, absl::Span<const absl::string_view> lines,
                              int64_t column, DType dtype) {
  constexpr int64_t kWholeLine = -2;
  constexpr int64_t kLineNumber = -1;
  const auto& delimiter = c.attr<std::string>("delimiter");
  GRAPHKIT_REQUIRE(delimiter.size() == 1, "the delimiter must be one byte");
  std::vector<std::string> texts;
  for (const absl::string_view line : lines) {
    if (column == kLineNumber) {
      texts.push_back(Cat(std::ssize(texts) + c.attr<int64_t>("offset")));
    } else if (column == kWholeLine) {
      texts.emplace_back(line);
    } else {
      const std::vector<absl::string_view> fields = absl::StrSplit(line, delimiter[0]);
      GRAPHKIT_REQUIRE(column < std::ssize(fields), "line ", texts.size() + 1,
                       " of the vocabulary has no column ", column);
      texts.emplace_back(fields[column]);
    }
  }
  if (dtype == DType::kString) return Tensor::Of({std::ssize(texts)}, texts);
  return IsInteger(dtype) ? ParseNumbers<int64_t, absl::SimpleAtoi>(texts, dtype)
                          : ParseNumbers<double, absl::SimpleAtod>(texts, dtype);
}

absl::StatusOr<Tensors> ImportText(LookupTable& table, const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const auto lines, VocabularyLines(c));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor keys,
                            Column(c, lines, c.attr<int64_t>("key_index"), table.key_dtype()));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor values, Column(c, lines, c.attr<int64_t>("value_index"),
                                                        table.value_spec().dtype));
  return NoOutputs(table.Import(keys, values));
}

template <absl::StatusOr<Tensors> (*kAction)(LookupTable&, const EvaluateContext&)>
Op OnTable(absl::string_view name, decltype(Op::shape) shape = nullptr) {
  const auto evaluate = [](const EvaluateContext& c) -> absl::StatusOr<Tensors> {
    GRAPHKIT_ASSIGN_OR_RETURN(LookupTable * table, ObjectOf<LookupTable>(c, 0, "a table"));
    return kAction(*table, c);
  };
  return {.name = name, .shape = shape, .evaluate = evaluate, .effect = Effect::kOther};
}

}  // namespace

std::vector<Op> LookupOps() {
  constexpr Effect kNames = Effect::kNamesResource;
  return {
      {.name = "HashTableV2", .evaluate = NameTable<Kind::kStatic>, .effect = kNames},
      {.name = "MutableDenseHashTableV2", .evaluate = NameTable<Kind::kDense>, .effect = kNames},
      {.name = "MutableHashTableOfTensorsV2",
       .evaluate = NameTable<Kind::kMutable>,
       .effect = kNames},
      {.name = "MutableHashTableV2", .evaluate = NameTable<Kind::kMutable>, .effect = kNames},
      With(OnTable<ImportText>("InitializeTableFromTextFileV2"), OpKind::kSetContent),
      With(OnTable<Import>("InitializeTableV2"), OpKind::kSetContent),
      OnTable<Export>("LookupTableExportV2"),
      With(OnTable<Find>("LookupTableFindV2", FindShape), OpKind::kTableLookup),
      With(OnTable<Import>("LookupTableImportV2"), OpKind::kSetContent),
      With(OnTable<Insert>("LookupTableInsertV2"), OpKind::kTableUpdate),
      With(OnTable<Remove>("LookupTableRemoveV2"), OpKind::kTableUpdate),
      OnTable<Size>("LookupTableSizeV2", ScalarShape),
      {.name = "HashTable", .evaluate = NameTable<Kind::kStatic, true>, .effect = kNames},
      With(OnTable<ImportText>("InitializeTableFromTextFile"), OpKind::kSetContent),
      With(OnTable<Import>("InitializeTable"), OpKind::kSetContent),
      With(OnTable<Find>("LookupTableFind", FindShape), OpKind::kTableLookup),
      OnTable<Size>("LookupTableSize", ScalarShape),
  };
}

}  // namespace graphkit
