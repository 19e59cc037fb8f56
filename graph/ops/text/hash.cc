// Ops that hash strings.
#include "graphkit/kernels/text/hash.h"

#include "graphkit/graph/ops/core/families.h"

namespace graphkit {
namespace {

absl::Status PutInBuckets(const KernelContext& c,
                          absl::FunctionRef<uint64_t(absl::string_view)> hash) {
  const auto buckets = static_cast<uint64_t>(c.attr<int64_t>("num_buckets"));
  std::ranges::transform(c.input(0).data<std::string>(), c.output().mutable_data<int64_t>().begin(),
                         [&](const std::string& text) { return hash(text) % buckets; });
  return absl::OkStatus();
}

template <uint64_t (*kHash)(absl::string_view)>
absl::Status BucketsCpu(const KernelContext& c) {
  return PutInBuckets(c, kHash);
}

absl::Status KeyedBucketsCpu(const KernelContext& c) {
  const auto& given = c.attr<Dims>("key");
  GRAPHKIT_REQUIRE(given.size() == 2, "the key must have two elements, not ", given.size());
  const std::array key = {static_cast<uint64_t>(given[0]), static_cast<uint64_t>(given[1])};
  return PutInBuckets(c, [&](absl::string_view text) { return SipHash(key, text); });
}

Op Hashing(absl::string_view name, decltype(Op::cpu) cpu) {
  return {.name = name, .shape = SameShape, .cpu = cpu, .traits = {.kind = OpKind::kHashText}};
}

absl::StatusOr<Shapes> FingerprintShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape x, c.Ranked(0));
  GRAPHKIT_REQUIRE(x.rank() > 0, "the data must not be a scalar");
  GRAPHKIT_RETURN_IF_ERROR(c.WithRank(1, 0, "the method").status());
  return Shapes{Shape{x[0], sizeof(uint64_t)}};
}

// Of each row. That of several strings is the fingerprint of theirs.
absl::Status FingerprintCpu(const KernelContext& c) {
  const std::string& method = c.input(1).data<std::string>()[0];
  GRAPHKIT_REQUIRE(method == "farmhash64", Quote(method), " is not a method of fingerprinting");
  Tensor rows = AsRows(c.input(0));
  const Tensor out = c.output().Bitcast(DType::kUInt64, {rows.dim(0)});
  if (rows.dtype() == DType::kString) {
    const bool is_last = rows.dim(1) == 1;
    GRAPHKIT_ASSIGN_OR_RETURN(rows, is_last ? out : c.scratch().Take(DType::kUInt64, rows.shape()));
    std::ranges::transform(c.input(0).data<std::string>(), rows.mutable_data<uint64_t>().begin(),
                           [](const std::string& text) { return Fingerprint64(text); });
    if (is_last) return absl::OkStatus();
  }
  const size_t width = rows.dim(1) * SizeOf(rows.dtype());
  const auto* bytes = reinterpret_cast<const char*>(rows.bytes());
  for (uint64_t& fingerprint : out.mutable_data<uint64_t>())
    fingerprint = Fingerprint64({std::exchange(bytes, bytes + width), width});
  return absl::OkStatus();
}

}  // namespace

std::vector<Op> HashOps() {
  return {
      {.name = "Fingerprint", .shape = FingerprintShape, .cpu = FingerprintCpu},
      Hashing("StringToHashBucket", BucketsCpu<MurmurHash>),
      Hashing("StringToHashBucketFast", BucketsCpu<Fingerprint64>),
      Hashing("StringToHashBucketStrong", KeyedBucketsCpu),
  };
}

}  // namespace graphkit
