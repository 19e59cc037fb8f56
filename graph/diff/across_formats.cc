#include "graphkit/graph/diff/across_formats.h"

#include "absl/strings/strip.h"
#include "graphkit/graph/diff/context.h"
#include "graphkit/graph/model/summary.h"

namespace graphkit {
namespace {

std::vector<NamedTensor> ByKey(const std::map<std::string, NamedTensor>& tensors) {
  std::vector<NamedTensor> list;
  list.reserve(tensors.size());
  for (const auto& [key, tensor] : tensors) list.push_back({key, tensor.spec});
  return list;
}

std::string SpecText(const Spec& spec) {
  return spec.dtype == DType::kInvalid ? "not declared" : ToString(spec);
}

void CompareEnds(const char* noun, const std::vector<NamedTensor>& a,
                 const std::vector<NamedTensor>& b, Diff& diff, std::vector<std::string>& alike) {
  std::vector<int> partners = FindCounterparts(a, b);
  if (a.size() == 1 && b.size() == 1) partners = {0};
  for (size_t i = 0; i < a.size(); ++i) {
    Change change = {.type = Change::Type::kRemoved,
                     .part = Part::kSignature,
                     .a = a[i].name,
                     .detail = Cat(noun, " ", SpecText(a[i].spec))};
    if (partners[i] >= 0) {
      const NamedTensor& other = b[partners[i]];
      change = {.part = Part::kSignature, .a = a[i].name, .b = other.name, .detail = noun};
      if (a[i].spec != other.spec)
        change.differences.push_back({"type", SpecText(a[i].spec), SpecText(other.spec)});
      if (a[i].name != other.name)
        change.differences.push_back({"name", Printable(a[i].name), Printable(other.name)});
      if (change.differences.empty()) {
        alike.push_back(Cat(noun, " ", Printable(other.name), " ", other.spec));
        continue;
      }
    }
    diff.changes.push_back(std::move(change));
  }
  for (int k = 0; k < std::ssize(b); ++k) {
    if (std::ranges::count(partners, k) == 0)
      diff.changes.push_back({.type = Change::Type::kAdded,
                              .part = Part::kSignature,
                              .b = b[k].name,
                              .detail = Cat(noun, " ", SpecText(b[k].spec))});
  }
}

}  // namespace

absl::string_view StemOfName(absl::string_view name) {
  for (const char* prefix : {"serving_default_", "serve_"}) absl::ConsumePrefix(&name, prefix);
  return absl::StripSuffix(name, ":0");
}

bool MayBeCounterparts(const Spec& a, const Spec& b) {
  if (a.dtype == DType::kInvalid || b.dtype == DType::kInvalid) return true;
  if ((a.dtype == DType::kString) != (b.dtype == DType::kString)) return false;
  if (Compatible(a.shape, b.shape)) return true;
  if (a.shape.rank() < 3) return false;
  Dims first = a.shape.dims();
  Dims last = first;
  std::rotate(first.begin() + 1, first.end() - 1, first.end());
  std::rotate(last.begin() + 1, last.begin() + 2, last.end());
  return Compatible(first, b.shape) || Compatible(last, b.shape);
}

std::vector<int> FindCounterparts(const std::vector<NamedTensor>& a,
                                  const std::vector<NamedTensor>& b) {
  using Test = bool (*)(const NamedTensor&, const NamedTensor&);
  using T = const NamedTensor&;
  std::vector<int> partners(a.size(), -1);
  std::vector<bool> is_taken(b.size());
  for (const Test suits : std::to_array<Test>({
           [](T x, T y) { return x.name == y.name; },
           [](T x, T y) { return StemOfName(x.name) == StemOfName(y.name); },
           [](T x, T y) {
             return IsFloat(x.spec.dtype) == IsFloat(y.spec.dtype) &&
                    MayBeCounterparts(x.spec, y.spec);
           },
           [](T x, T y) { return MayBeCounterparts(x.spec, y.spec); },
       })) {
    std::vector<std::vector<int>> suitors(b.size());
    std::vector<int> choices(a.size());
    for (int i = 0; i < std::ssize(a); ++i) {
      for (size_t k = 0; partners[i] < 0 && k < b.size(); ++k) {
        if (is_taken[k] || !suits(a[i], b[k])) continue;
        suitors[k].push_back(i);
        ++choices[i];
      }
    }
    for (int k = 0; k < std::ssize(b); ++k) {
      if (suitors[k].size() != 1 || choices[suitors[k][0]] != 1) continue;
      partners[suitors[k][0]] = k;
      is_taken[k] = true;
    }
  }
  return partners;
}

absl::StatusOr<Diff> CompareAcrossFormats(const Model& a, const Model& b,
                                          const DiffOptions& options) {
  std::array<Signature, 2> ends;
  std::array<Summary, 2> summaries;
  bool has_signature = options.signature.empty();
  for (int side = 0; const Model* model : {&a, &b}) {
    GRAPHKIT_ASSIGN_OR_RETURN(const MetaGraph* meta, model->MainGraph());
    const bool has_key = meta->signatures().contains(options.signature);
    has_signature |= has_key;
    GRAPHKIT_ASSIGN_OR_RETURN(ends[side], FindInterface(*meta, has_key ? options.signature : ""),
                              model->name());
    GRAPHKIT_ASSIGN_OR_RETURN(summaries[side++], Summarize(*model));
  }
  GRAPHKIT_REQUIRE(has_signature, "neither ", a.name(), " nor ", b.name(), " has the signature ",
                   Quote(options.signature));

  Diff diff = {.a = a.name(), .b = b.name()};
  internal::DiffContext context = {
      .overview = {
          {.headline = Cat(a.kind(), " against ", b.kind(), ", whose ops do not correspond")}}};
  CompareEnds("input", ByKey(ends[0].inputs), ByKey(ends[1].inputs), diff, context.overview->alike);
  CompareEnds("output", ByKey(ends[0].outputs), ByKey(ends[1].outputs), diff,
              context.overview->alike);
  const auto weights = [](const Summary& summary) {
    return Cat(Plural(AddSizes(summary.constants.elements, summary.variables.elements), "element"),
               " in ", FormatBytes(AddSizes(summary.constants.bytes, summary.variables.bytes)));
  };
  diff.changes.push_back(
      {.part = Part::kMetadata,
       .a = "file",
       .b = "file",
       .differences = {{"format", ToString(a.kind()), ToString(b.kind())},
                       {"stored", weights(summaries[0]), weights(summaries[1])}}});
  if (options.list_pairs) diff.paired_nodes.emplace();
  diff.context = std::make_shared<const internal::DiffContext>(std::move(context));
  return diff;
}

}  // namespace graphkit
