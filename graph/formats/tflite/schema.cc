#include "graphkit/graph/formats/tflite/schema.h"

#include "absl/strings/str_split.h"
#include "graphkit/graph/formats/native/assembler.h"
#include "graphkit/graph/formats/protobuf/serialize.h"

namespace graphkit::tflite {
namespace {

// NOLINTNEXTLINE(modernize-avoid-c-arrays)
constexpr char kSchemaText[] =
#include "tflite_schema.inc"
    ;

int NumberIn(absl::string_view word) { return std::stoi(std::string(word)); }

}  // namespace

DType DTypeOf(uint8_t number) {
  constexpr auto kNames = std::to_array<absl::string_view>(
      {"float32",  "float16",  "int32",     "uint8",         "int64",      "string",
       "bool",     "int16",    "complex64", "int8",          "float64",    "complex128",
       "uint64",   "resource", "variant",   "uint32",        "uint16",     "int4",
       "bfloat16", "int2",     "uint4",     "float8_e4m3fn", "float8_e5m2"});
  const DType foreign = native::ForeignDType(number);
  return number < kNames.size() ? ParseDType(kNames[number]).value_or(foreign) : foreign;
}

const Schema& Schema::Get() {
  static const Schema& schema = *new Schema;
  return schema;
}

Schema::Schema() {
  for (const absl::string_view line : absl::StrSplit(kSchemaText, '\n', absl::SkipEmpty())) {
    const std::vector<absl::string_view> words = absl::StrSplit(line, ' ');
    if (words[0] == "enum") enums_[words[1]].assign(words.begin() + 2, words.end());
    if (words[0] == "op") AddOp(words[1], words.size() > 2 ? words[2] : "");
    if (words[0] != "options") continue;
    OptionTable& table = options_[{NumberIn(words[1]), NumberIn(words[2])}];
    table.name = words[3];
    for (const absl::string_view word : absl::MakeSpan(words).subspan(4)) {
      const std::vector<absl::string_view> parts = absl::StrSplit(word, ':');
      table.fields.push_back(
          {NumberIn(parts[0]), parts[1], parts[2], parts[3], NumberIn(parts[4])});
    }
  }
}

void Schema::AddOp(absl::string_view name, absl::string_view options) {
  BuiltinOp& op = ops_.emplace_back();
  ops_by_name_[name] = &op;
  op.signature.set_name(std::string(name));
  for (const auto& [number, table] : options_) {
    if (table.name == options) op.options = &table;
  }
  if (op.options == nullptr) return;
  for (const OptionField& field : op.options->fields) {
    if (!field.is_number() || field.meaning == "subgraph") continue;
    const AttrData value = ValueOf(field, field.fallback);
    proto::OpDef::AttrDef& attr = *op.signature.add_attr();
    attr.set_name(std::string(field.name));
    attr.set_type(std::string(value.kind()));
    GRAPHKIT_CHECK(ParseBinary(EncodeAttr(value), *attr.mutable_default_value()));
  }
}

const BuiltinOp* Schema::FindOp(int64_t code) const {
  return code >= 0 && code < std::ssize(ops_) ? &ops_[code] : nullptr;
}

const BuiltinOp* Schema::FindOp(absl::string_view name) const {
  const auto found = ops_by_name_.find(name);
  return found != ops_by_name_.end() ? found->second : nullptr;
}

const OptionTable* Schema::FindOptions(int which_union, int number) const {
  const auto found = options_.find({which_union, number});
  return found != options_.end() ? &found->second : nullptr;
}

AttrData Schema::ValueOf(const OptionField& field, int64_t number) const {
  if (field.storage == "bool") return number != 0;
  if (field.storage == "float32") return static_cast<float>(number);
  if (field.meaning == "dtype") return DTypeOf(static_cast<uint8_t>(number));
  const auto names = enums_.find(field.meaning);
  if (names == enums_.end()) return number;
  return number >= 0 && number < std::ssize(names->second) ? std::string(names->second[number])
                                                           : Cat(number);
}

}  // namespace graphkit::tflite
