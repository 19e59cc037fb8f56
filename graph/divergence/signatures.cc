#include "graphkit/graph/divergence/signatures.h"

#include "absl/strings/match.h"
#include "graphkit/graph/inputs/strings.h"

namespace graphkit::divergence {
namespace {

constexpr const char* kDefault = "serving_default";

// What the names in the caller's options can mean in one signature of the two models.
class Names {
 public:
  Names(const Both<const MetaGraph*>& metas, const std::string& key) : metas_(metas) {
    for (const MetaGraph* meta : metas) {
      const Signature signature = meta->FindSignature(key).value_or(Signature());
      Add(meta->graph(), signature.inputs, inputs_);
      Add(meta->graph(), signature.outputs, outputs_);
    }
  }

  bool HasOutput(const std::string& name) const { return Find(outputs_, name) != nullptr; }
  bool HasInput(const std::string& name, const Shape& shape = Shape::UnknownRank()) const {
    const Spec* spec = Find(inputs_, name);
    return spec != nullptr && Compatible(spec->shape, shape);
  }
  bool Takes(const std::string& name, const Tensor& given) const {
    const Spec* spec = Find(inputs_, name);
    return spec != nullptr &&
           (spec->dtype == DType::kString) == (given.dtype() == DType::kString) &&
           Compatible(spec->shape, inputs::AsBatch(given, spec->shape).shape());
  }

 private:
  using Specs = std::map<std::string, Spec>;

  static void Add(const Graph& graph, const std::map<std::string, NamedTensor>& tensors,
                  Specs& specs) {
    for (const auto& [key, tensor] : tensors) {
      specs.try_emplace(key, tensor.spec);
      specs.try_emplace(WholeName(graph, tensor.name), tensor.spec);
    }
  }
  const Spec* Find(const Specs& specs, const std::string& name) const {
    for (const std::string& spelling :
         {name, WholeName(metas_[0]->graph(), name), WholeName(metas_[1]->graph(), name)}) {
      if (const auto found = specs.find(spelling); found != specs.end()) return &found->second;
    }
    return nullptr;
  }

  Both<const MetaGraph*> metas_;
  Specs inputs_;
  Specs outputs_;
};

struct Share {
  Names names;
  RunDiffOptions options;
};

// Gives each entry of a map in the options to the signatures that it suits. One that suits none,
// such as an inner tensor or a typo, goes to the first.
template <typename Map, typename Suits>
void Distribute(Map RunDiffOptions::* member, std::vector<Share>& shares, Suits suits) {
  const Map all = shares[0].options.*member;
  for (const auto& [name, value] : all) {
    const auto is_suited = [&](const Share& share) { return suits(share.names, name, value); };
    const bool suits_any = std::ranges::any_of(shares, is_suited);
    for (Share& share : shares) {
      if (suits_any ? !is_suited(share) : &share != shares.data())
        (share.options.*member).erase(name);
    }
  }
}

// Keeps the signatures that have a chosen output. Any other tensor is fetched through the default
// signature, or through none.
void KeepThoseWithOutputs(const Both<const MetaGraph*>& metas, const RunDiffOptions& options,
                          std::vector<Share>& shares) {
  if (shares.empty() || shares[0].options.signature != kDefault)
    shares.insert(shares.begin(), {Names(metas, ""), options});
  for (Share& share : shares) share.options.outputs.clear();
  for (const std::string& name : options.outputs) {
    bool is_listed = false;
    for (Share& share : shares) {
      if (share.names.HasOutput(name)) share.options.outputs.push_back(name);
      is_listed = is_listed || share.names.HasOutput(name);
    }
    if (!is_listed) shares[0].options.outputs.push_back(name);
  }
  std::erase_if(shares, [](const Share& share) { return share.options.outputs.empty(); });
}

// One of the models has no signatures, so it can stand for only one of the other's.
RunDiffOptions ForOneSignature(const std::vector<std::string>& keys, RunDiffOptions options,
                               RunDiff& run) {
  if (keys.size() == 1 || (!keys.empty() && keys[0] == kDefault)) options.signature = keys[0];
  for (const std::string& key : keys) {
    if (key != options.signature && options.outputs.empty())
      run.warnings.push_back(Cat("only one model has signatures, and its ", Quote(key),
                                 " is not compared; RunDiffOptions::signature chooses"));
  }
  return options;
}

// A converter often takes one signature of several, and may not keep its key.
RunDiffOptions ForOnly(const std::string& chosen, const Both<std::vector<std::string>>& keys,
                       RunDiffOptions options, RunDiff& run) {
  options.signature = chosen;
  for (const int side : {0, 1}) {
    for (const std::string& key : keys[side]) {
      // Keras exports each model under both keys.
      const bool is_twin = key == "serve" && chosen == kDefault;
      if (key != chosen && keys[side].size() > 1 && !is_twin)
        run.warnings.push_back(Cat(side == 0 ? "A" : "B", "'s signature ", Quote(key),
                                   " is not compared; RunDiffOptions::signature chooses"));
    }
  }
  return options;
}

void NoteUnshared(const MetaGraph& a, const Both<std::vector<std::string>>& keys, RunDiff& run) {
  for (const auto& [key, signature] : a.signatures()) {
    if (std::ranges::count(keys[0], key) == 0 || std::ranges::count(keys[1], key) > 0) continue;
    for (const auto& [name, output] : signature.outputs) {
      run.outputs.push_back({.a = name,
                             .spec = output.spec,
                             .discrepancy = {.mismatch = "B lacks this signature"},
                             .signature = key});
    }
  }
  for (const std::string& key : keys[1]) {
    if (std::ranges::count(keys[0], key) == 0)
      run.warnings.push_back(Cat("only B has the signature ", Quote(key), ", so it is not run"));
  }
}

}  // namespace

std::vector<std::string> CallableSignatures(const MetaGraph& meta) {
  std::vector<std::string> keys;
  for (const auto& [key, signature] : meta.signatures()) {
    if (!absl::StartsWith(key, "__saved_model_") && !signature.outputs.empty())
      keys.insert(key == kDefault ? keys.begin() : keys.end(), key);
  }
  return keys;
}

absl::StatusOr<std::vector<RunDiffOptions>> SplitBySignature(const Both<Model>& models,
                                                             const Both<Numerics>& numerics,
                                                             const RunDiffOptions& options,
                                                             RunDiff& run) {
  if (!options.signature.empty()) return std::vector{options};
  Both<const MetaGraph*> metas{};
  for (const int side : {0, 1}) {
    GRAPHKIT_ASSIGN_OR_RETURN(metas[side], models[side].MainGraph());
  }
  const Both<std::vector<std::string>> keys = {CallableSignatures(*metas[0]),
                                               CallableSignatures(*metas[1])};
  // A frozen graph cannot have signatures, but a SavedModel without any has lost them.
  if (keys[0].empty() || (keys[1].empty() && models[1].kind() != ModelKind::kSavedModel))
    return std::vector{ForOneSignature(keys[keys[0].empty() ? 1 : 0], options, run)};

  const bool is_loose = HaveLooseKeys(metas, numerics);
  const auto shared = std::ranges::find_first_of(keys[0], keys[1]);
  if (options.data != nullptr ? shared != keys[0].end() || is_loose
                              : is_loose && std::min(keys[0].size(), keys[1].size()) == 1)
    return std::vector{ForOnly(shared != keys[0].end() ? *shared : keys[0][0], keys, options, run)};

  std::vector<Share> shares;
  for (const std::string& key : keys[0]) {
    if (std::ranges::count(keys[1], key) > 0)
      shares.emplace_back(Share{Names(metas, key), options}).options.signature = key;
  }
  if (options.outputs.empty()) {
    NoteUnshared(*metas[0], keys, run);
  } else {
    KeepThoseWithOutputs(metas, options, shares);
  }
  std::vector<RunDiffOptions> split;
  if (shares.empty()) return split;

  using Name = const std::string&;
  Distribute(&RunDiffOptions::inputs, shares,
             [](const Names& in, Name name, const Tensor& value) { return in.Takes(name, value); });
  Distribute(&RunDiffOptions::shapes, shares, [](const Names& in, Name name, const Shape& shape) {
    return in.HasInput(name, shape);
  });
  Distribute(&RunDiffOptions::ranges, shares,
             [](const Names& in, Name name, inputs::Range) { return in.HasInput(name); });
  Distribute(&RunDiffOptions::pairs, shares, [](const Names& in, Name name, Name /*in_b*/) {
    return in.HasInput(name) || in.HasOutput(name);
  });
  split.reserve(shares.size());
  for (Share& share : shares) split.push_back(std::move(share.options));
  return split;
}

}  // namespace graphkit::divergence
