#include "graphkit/graph/ops/registry.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/formats/tensorflow/op_signatures.h"
#include "graphkit/graph/ops/control/host.h"
#include "graphkit/graph/ops/core/families.h"
#include "graphkit/graph/ops/core/fixed_ops.h"
#include "graphkit/proto/op.pb.h"

namespace graphkit {
namespace {

std::vector<Op> CollectOps() {
  std::vector<Op> ops;
  for (const auto family : {AudioOps,
                            BinaryOps,
                            BitwiseOps,
                            BytesOps,
                            ColorOps,
                            ComplexOps,
                            ControlOps,
                            ConvolutionOps,
                            CountOps,
                            CrossOps,
                            CsvOps,
                            DecodeOps,
                            DetectionOps,
                            DiagonalOps,
                            EinsumOps,
                            ExampleOps,
                            FakeQuantizationOps,
                            FourierOps,
                            GatherOps,
                            GeneratorOps,
                            GrapplerOps,
                            HashOps,
                            HostOps,
                            JoinOps,
                            LinearAlgebraOps,
                            LogicOps,
                            LookupOps,
                            LossOps,
                            MatMulOps,
                            NormalizationOps,
                            NumberOps,
                            PatchOps,
                            PoolingOps,
                            ProjectionOps,
                            QuantizationOps,
                            RaggedOps,
                            RaggedVariantOps,
                            RandomOps,
                            RearrangeOps,
                            RecurrentOps,
                            ReductionOps,
                            RegexOps,
                            ResampleOps,
                            ResizeOps,
                            ScatterOps,
                            SearchOps,
                            SegmentOps,
                            SliceOps,
                            SparseOps,
                            SpecialOps,
                            SplitOps,
                            StringOps,
                            TensorArrayOps,
                            TensorListOps,
                            UnaryOps,
                            UnicodeOps,
                            VariableOps,
                            ViewOps}) {
    std::ranges::copy(family(), std::back_inserter(ops));
  }
  std::ranges::sort(ops, std::less{}, &Op::name);
  return ops;
}

// Entries are never changed or removed, so pointers to them stay good.
class UserOps {
 public:
  struct Entry {
    Op op;
    proto::OpDef signature;
  };

  static UserOps& Get() {
    static UserOps& ops = *new UserOps;
    return ops;
  }

  const Entry* Find(absl::string_view name) {
    if (is_empty_) return nullptr;
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(name);
    return found == entries_.end() ? nullptr : &found->second;
  }

  bool Add(const Op& op, const proto::OpDef& signature) {
    const std::lock_guard lock(mutex_);
    const auto [entry, is_new] = entries_.try_emplace(std::string(op.name), op, signature);
    if (is_new) entry->second.op.name = entry->first;
    is_empty_ = false;
    return is_new;
  }

 private:
  std::atomic<bool> is_empty_ = true;  // Spares most programs the lock.
  std::mutex mutex_;
  std::map<std::string, Entry, std::less<>> entries_;
};

bool IsIdentifier(absl::string_view text) {
  const auto is_plain = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  return !text.empty() && absl::ascii_isalpha(text[0]) && std::ranges::all_of(text, is_plain);
}

absl::StatusOr<proto::OpDef::AttrDef*> DeclareAttr(absl::string_view name, absl::string_view kind,
                                                   proto::OpDef& signature) {
  for (proto::OpDef::AttrDef& attr : *signature.mutable_attr()) {
    if (attr.name() != name) continue;
    GRAPHKIT_REQUIRE(attr.type() == kind, "attr ", Quote(name), " is both ", attr.type(), " and ",
                     kind);
    return &attr;
  }
  proto::OpDef::AttrDef* attr = signature.add_attr();
  attr->set_name(std::string(name));
  attr->set_type(std::string(kind));
  return attr;
}

absl::Status ParseArgument(absl::string_view text, proto::OpDef::ArgDef& arg,
                           proto::OpDef& signature) {
  std::vector<std::string> words = absl::StrSplit(text, absl::ByAnyChar(":*"));
  for (std::string& word : words) absl::StripAsciiWhitespace(&word);
  GRAPHKIT_REQUIRE(
      (words.size() == 2 || words.size() == 3) && std::ranges::all_of(words, IsIdentifier),
      Quote(text), R"( is neither "name: dtype" nor "name: N * dtype")");
  arg.set_name(words[0]);
  if (words.size() == 3) {
    arg.set_number_attr(words[1]);
    GRAPHKIT_RETURN_IF_ERROR(DeclareAttr(words[1], "int", signature).status());
  }
  if (const std::optional<DType> dtype = ParseDType(words.back())) {
    arg.set_type(static_cast<proto::DataType>(*dtype));
    return absl::OkStatus();
  }
  // So that "float" is not taken for an attr that accepts anything.
  GRAPHKIT_REQUIRE(absl::ascii_isupper(words.back()[0]), Quote(words.back()),
                   " is not a dtype, and a type attr begins with a capital");
  arg.set_type_attr(words.back());
  return DeclareAttr(words.back(), "type", signature).status();
}

absl::StatusOr<proto::OpDef> MakeSignature(const Op& op, const OpSignature& given) {
  if (const proto::OpDef* builtin = FindBuiltinSignature(op.name)) {
    GRAPHKIT_REQUIRE(given.inputs.empty() && given.outputs.empty() && given.attrs.entries().empty(),
                     "TensorFlow has an op of this name; leave the signature out to use its own");
    return *builtin;
  }
  GRAPHKIT_REQUIRE(IsIdentifier(op.name), "the name must be letters, digits and underscores");
  proto::OpDef signature;
  signature.set_name(std::string(op.name));
  signature.set_is_stateful(op.effect != Effect::kNone);
  for (const std::string& input : given.inputs)
    GRAPHKIT_RETURN_IF_ERROR(ParseArgument(input, *signature.add_input_arg(), signature));
  for (const std::string& output : given.outputs)
    GRAPHKIT_RETURN_IF_ERROR(ParseArgument(output, *signature.add_output_arg(), signature));
  for (const auto& [name, value] : given.attrs.entries()) {
    GRAPHKIT_ASSIGN_OR_RETURN(auto* attr, DeclareAttr(name, value.kind(), signature));
    GRAPHKIT_CHECK(ParseBinary(EncodeAttr(value), *attr->mutable_default_value()));
  }
  return signature;
}

absl::Status Register(const Op& op, const OpSignature& given) {
  GRAPHKIT_REQUIRE((op.cpu != nullptr) + (op.prepare != nullptr) + (op.evaluate != nullptr) == 1,
                   "needs one of cpu, prepare and evaluate");
  GRAPHKIT_REQUIRE(op.shape != nullptr || op.evaluate != nullptr, "needs a shape rule");
  absl::Status taken = absl::AlreadyExistsError("has a kernel already");
  const bool is_fixed =
      IsIdentifier(op.name) && absl::StrContains(Cat(" ", kFixedOps), Cat(" ", op.name, " "));
  if (is_fixed || UserOps::Get().Find(op.name) != nullptr) return taken;
  GRAPHKIT_ASSIGN_OR_RETURN(const proto::OpDef signature, MakeSignature(op, given));
  return UserOps::Get().Add(op, signature) ? absl::OkStatus() : taken;
}

}  // namespace

absl::Status RegisterOp(const Op& op, const OpSignature& signature) {
  return WithContext(Register(op, signature), "op ", Quote(op.name));
}

absl::Span<const Op> BuiltinOps() {
  static const std::vector<Op>& ops = *new std::vector<Op>(CollectOps());
  return ops;
}

const Op* FindOp(absl::string_view name) {
  // Passes ask for each node's op, often several times.
  static const auto& builtin = *[] {
    auto* by_name = new absl::flat_hash_map<absl::string_view, const Op*>;
    for (const Op& op : BuiltinOps()) by_name->emplace(op.name, &op);
    return by_name;
  }();
  if (const UserOps::Entry* entry = UserOps::Get().Find(name)) return &entry->op;
  const auto found = builtin.find(name);
  return found != builtin.end() ? found->second : nullptr;
}

const proto::OpDef* FindSignature(absl::string_view name) {
  if (const proto::OpDef* builtin = FindBuiltinSignature(name)) return builtin;
  if (name == kHostCallOp) return &HostCallSignature();
  const UserOps::Entry* entry = UserOps::Get().Find(name);
  return entry != nullptr ? &entry->signature : nullptr;
}

bool internal::IsBuiltin(const Op& op) {
  return !std::less()(&op, BuiltinOps().begin()) && std::less()(&op, BuiltinOps().end());
}

void internal::RegisterLoweredOp(const Op& op) {
  proto::OpDef signature;
  signature.set_name(std::string(op.name));
  GRAPHKIT_CHECK(UserOps::Get().Add(op, signature));
}

bool internal::ForwardsInputs(const Op& op) { return op.is_view() && op.shape == InputShapes; }

}  // namespace graphkit
