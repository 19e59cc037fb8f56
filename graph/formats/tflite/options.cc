#include "graphkit/graph/formats/tflite/options.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "flatbuffers/flexbuffers.h"
#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/model/edit.h"
#include "graphkit/proto/graph.pb.h"

namespace graphkit::tflite {
namespace {

template <typename T>
Dims IntsIn(FlatTable& table, int slot) {
  const std::vector<T> numbers = table.Numbers<T>(slot);
  return Dims(numbers.begin(), numbers.end());
}

int64_t ReadInteger(FlatTable& table, const OptionField& field) {
  if (field.storage == "int64") return table.Number<int64_t>(field.slot, field.fallback);
  if (field.storage == "int32") return table.Number<int32_t>(field.slot, field.fallback);
  if (field.storage == "uint32") return table.Number<uint32_t>(field.slot, field.fallback);
  return table.Number<int8_t>(field.slot, static_cast<int8_t>(field.fallback));
}

// Nothing for a vector or a string that is empty, which is as good as absent.
std::optional<AttrData> ReadOption(FlatTable& table, const OptionField& field,
                                   SubgraphNamer name_subgraph) {
  const auto unless_empty = [](auto list) {
    return list.empty() ? std::nullopt : std::optional<AttrData>(std::move(list));
  };
  if (field.storage == "float32")
    return table.Number(field.slot, static_cast<float>(field.fallback));
  if (field.is_number()) {
    const int64_t number = ReadInteger(table, field);
    if (field.meaning == "subgraph") return name_subgraph(number);
    return Schema::Get().ValueOf(field, number);
  }
  if (field.storage == "string") return unless_empty(std::string(table.Text(field.slot)));
  if (field.storage == "[float32]") return unless_empty(table.Numbers<float>(field.slot));
  const Dims ints = field.storage == "[int64]"  ? IntsIn<int64_t>(table, field.slot)
                    : field.storage == "[bool]" ? IntsIn<uint8_t>(table, field.slot)
                                                : IntsIn<int32_t>(table, field.slot);
  if (field.meaning != "subgraph") return unless_empty(ints);
  std::vector<FunctionName> functions;
  for (const int64_t index : ints) functions.push_back(name_subgraph(index));
  return unless_empty(functions);
}

bool IsPlainName(absl::string_view name) {
  return !name.empty() &&
         std::ranges::all_of(name, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
}

using EncodedAttrs = std::map<std::string, std::string>;

// The options are a vector of the op's name and its NodeDef.
std::optional<EncodedAttrs> AttrsOfFlexOp(absl::string_view op, flexbuffers::Reference root) {
  const flexbuffers::Vector parts = root.AsVector();
  proto::NodeDef node;
  if (!root.IsUntypedVector() || root.IsMap() || parts.size() != 2 || !parts[0].IsString() ||
      !parts[1].IsString() || Cat("Flex", parts[0].AsString().str()) != op ||
      !ParseBinary(parts[1].AsString().str(), node) || node.op() != parts[0].AsString().str())
    return std::nullopt;
  EncodedAttrs attrs;
  for (const auto& [name, value] : node.attr()) attrs[name] = SerializeBinary(value);
  return attrs;
}

std::optional<EncodedAttrs> AttrsOfMap(flexbuffers::Reference root) {
  if (!root.IsMap()) return std::nullopt;
  const flexbuffers::TypedVector keys = root.AsMap().Keys();
  const flexbuffers::Vector values = root.AsMap().Values();
  EncodedAttrs attrs;
  for (size_t i = 0; i < keys.size(); ++i) {
    const flexbuffers::Reference value = values[i];
    AttrData data;
    if (value.IsBool()) {
      data = value.AsBool();
    } else if (value.IsInt() || (value.IsUInt() && value.AsInt64() >= 0)) {
      data = value.AsInt64();
    } else if (value.IsFloat() && value.AsDouble() == value.AsFloat()) {
      data = value.AsFloat();
    } else if (value.IsString()) {
      data = value.AsString().str();
    } else {
      return std::nullopt;
    }
    if (!attrs.emplace(keys[i].AsKey(), EncodeAttr(data)).second) return std::nullopt;
  }
  return attrs;
}

std::optional<EncodedAttrs> DecodeCustomOptions(absl::string_view op, absl::string_view options) {
  constexpr size_t kLongest = 1 << 16;
  if (options.size() > kLongest && !absl::StartsWith(op, "Flex")) return std::nullopt;
  // A copy is aligned, as the library needs it to be.
  const std::vector<uint8_t> bytes(options.begin(), options.end());
  std::vector<uint8_t> visited;
  if (!flexbuffers::VerifyBuffer(bytes.data(), bytes.size(), &visited)) return std::nullopt;
  const flexbuffers::Reference root = flexbuffers::GetRoot(bytes);
  std::optional<EncodedAttrs> attrs =
      absl::StartsWith(op, "Flex") ? AttrsOfFlexOp(op, root) : AttrsOfMap(root);
  const auto is_usable = [](const auto& attr) {
    return IsPlainName(attr.first) && attr.first != "custom_options";
  };
  return attrs && std::ranges::all_of(*attrs, is_usable) ? attrs : std::nullopt;
}

}  // namespace

void AddBuiltinOptions(FlatFile& file, FlatTable& op, const OptionTable* own,
                       SubgraphNamer name_subgraph, native::Assembler& out, NodeId id) {
  const auto add = [&](const OptionTable& options, FlatTable table) {
    for (const OptionField& field : options.fields) {
      if (const std::optional<AttrData> value = ReadOption(table, field, name_subgraph))
        out.Set(id, Cat(&options == own ? "" : Cat(options.name, "."), field.name), *value);
    }
    table.Finish(options.name);
  };
  bool has_own = false;
  for (const int which : {0, 1}) {
    const int slot = which == 0 ? OperatorSlots::kOptionsType : OperatorSlots::kOptions2Type;
    const auto number = op.Number<uint8_t>(slot);
    op.Skip(slot + 1);
    if (number == 0 || !op.Has(slot + 1)) continue;
    const OptionTable* options = Schema::Get().FindOptions(which, number);
    if (options == nullptr) {
      file.NoteUnknown(
          Cat(Describe(out.graph().node(id)), " has options that graphkit does not know"));
      continue;
    }
    has_own |= options == own;
    add(*options, op.Child(slot + 1));
  }
  if (own != nullptr && !has_own) add(*own, FlatTable(file, nullptr));
}

void AddCustomOptions(absl::string_view options, native::Assembler& out, NodeId id) {
  if (options.empty()) return;
  const std::optional<EncodedAttrs> attrs = DecodeCustomOptions(out.graph().node(id).op, options);
  if (!attrs) return out.Set(id, "custom_options", std::string(options));
  for (const auto& [name, value] : *attrs)
    out.Set(id, {.name = out.Retain(name), .encoded = out.Retain(value)});
}

}  // namespace graphkit::tflite
