#include "graphkit/graph/divergence/terminals.h"

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "graphkit/graph/divergence/signatures.h"
#include "graphkit/graph/formats/native/conventions.h"
#include "graphkit/graph/inputs/generator.h"
#include "graphkit/graph/model/names.h"
#include "graphkit/graph/model/summary.h"
#include "graphkit/graph/ops/core/node_traits.h"
#include "graphkit/graph/passes/shapes.h"
#include "graphkit/proto/meta_graph.pb.h"
#include "graphkit/proto/op.pb.h"

namespace graphkit::divergence {
namespace {

using Pairs = std::vector<Both<Terminal>>;

bool IsSingle(const Both<Terminal>& pair) { return pair[1].tensor.empty(); }

// With sizes left open, several layouts may fit. It is the one in which most known sizes meet.
Arrangement LayoutBetween(const Shape& a, const Shape& b) {
  const std::vector<Arrangement> fitting =
      b.has_rank() ? ArrangementsBetween(a, b) : std::vector<Arrangement>();
  const auto meeting = [&](Arrangement each) {
    const Shape turned = RearrangedShape(a, each);
    int count = 0;
    for (int axis = 0; axis < std::min(turned.rank(), b.rank()); ++axis)
      count += turned[axis] == b[axis] && b[axis] >= 0;
    return count;
  };
  return fitting.size() > 1 ? std::ranges::max(fitting, {}, meeting) : Arrangement::kSame;
}

// The inputs or the outputs of one model's interface.
class Listing {
 public:
  Listing() = default;
  Listing(const Model& model, const MetaGraph& meta, const Numerics& numerics,
          const std::map<std::string, NamedTensor>& tensors, std::string signature)
      : model_(&model), meta_(&meta), numerics_(&numerics), signature_(std::move(signature)) {
    for (const auto& [key, tensor] : InFileOrder(meta, tensors)) {
      by_key_[key] = all_.size();
      by_tensor_.try_emplace(Whole(tensor.name), all_.size());
      all_.push_back(WithQuantizer(
          {key, Whole(tensor.name), tensor.spec, inputs::DefaultOf(tensor)}, numerics));
    }
  }

  const std::vector<Terminal>& all() const { return all_; }
  const Graph& graph() const { return meta_->graph(); }
  std::string Whole(absl::string_view tensor) const { return WholeName(graph(), tensor); }

  // These two return null for what is not listed.
  const Terminal* WithKey(const std::string& key) const {
    return by_key_.contains(key) ? &all_[by_key_.at(key)] : nullptr;
  }
  const Terminal* Named(const std::string& name) const {
    if (by_key_.contains(name)) return WithKey(name);
    const auto found = by_tensor_.find(Whole(name));
    return found != by_tensor_.end() ? &all_[found->second] : nullptr;
  }

  // One that is listed, or any other tensor of the model.
  absl::StatusOr<Terminal> Find(const std::string& name) const {
    if (const Terminal* listed = Named(name)) return *listed;
    GRAPHKIT_ASSIGN_OR_RETURN(const std::string path, PathToTensor(*meta_, name, signature_),
                              model_->name());
    return WithQuantizer({name, Whole(path)}, *numerics_);
  }

 private:
  const Model* model_ = nullptr;
  const MetaGraph* meta_ = nullptr;
  const Numerics* numerics_ = nullptr;
  std::string signature_;
  std::vector<Terminal> all_;
  absl::flat_hash_map<std::string, size_t> by_key_;
  absl::flat_hash_map<std::string, size_t> by_tensor_;
};

class Pairer {
 public:
  Pairer(const Both<Model>& models, const Both<Numerics>& numerics, const Diff& diff,
         const RunDiffOptions& options, RunDiff& run)
      : models_(models),
        numerics_(numerics),
        options_(options),
        run_(run),
        paired_nodes_(diff.paired_nodes->begin(), diff.paired_nodes->end()) {}

  absl::StatusOr<Terminals> Run() {
    for (const int side : {0, 1}) {
      GRAPHKIT_ASSIGN_OR_RETURN(metas_[side], models_[side].MainGraph());
      has_signature_[side] =
          !options_.signature.empty() && !CallableSignatures(*metas_[side]).empty();
    }
    is_loose_ = HaveLooseKeys(metas_, numerics_);
    const auto has_key = [&](int side) {
      return metas_[side]->signatures().contains(options_.signature);
    };
    for (const int side : {0, 1}) {
      const bool is_exempt = is_loose_ ? !has_key(side) && has_key(1 - side)
                                       : !has_signature_[side] && has_signature_[1 - side];
      GRAPHKIT_ASSIGN_OR_RETURN(const Signature interface,
                                FindInterface(*metas_[side], is_exempt ? "" : options_.signature),
                                models_[side].name());
      inputs_[side] = {models_[side], *metas_[side], numerics_[side], interface.inputs,
                       options_.signature};
      outputs_[side] = {models_[side], *metas_[side], numerics_[side], interface.outputs,
                        options_.signature};
    }
    for (const auto& [in_a, in_b] : options_.pairs) {
      if (inputs_[0].Named(in_a) == nullptr)
        GRAPHKIT_RETURN_IF_ERROR(outputs_[0].Find(in_a).status());
    }
    Terminals terminals;
    GRAPHKIT_ASSIGN_OR_RETURN(terminals.outputs, PairOutputs());
    for (size_t i = 0; i < terminals.outputs.size(); ++i) {
      if (std::ranges::count(guessed_, terminals.outputs[i][0].tensor) > 0)
        terminals.guessed_outputs.push_back(i);
    }
    guessed_.clear();
    GRAPHKIT_ASSIGN_OR_RETURN(terminals.inputs, PairInputs());
    for (const auto& [a, b] : terminals.inputs) {
      if (std::ranges::count(guessed_, a.tensor) > 0)
        run_.warnings.push_back(
            Cat("input ", Quote(a.name), " is paired with ", Quote(b.name),
                " only by their order; if that is wrong, use RunDiffOptions::pairs"));
    }
    for (Pairs* pairs : {&terminals.inputs, &terminals.outputs}) {
      for (auto& [a, b] : *pairs) {
        b.layout = LayoutBetween(a.spec.shape, b.spec.shape);
        if (a.is_stored && b.is_stored && a.quantizer != b.quantizer)
          run_.warnings.push_back(Cat(Quote(a.name),
                                      " is quantised otherwise in B. Its real numbers are "
                                      "compared, but callers will meet other integers"));
      }
    }
    return terminals;
  }

 private:
  // B's terminal for one of A's. Only if `anywhere` may it be a tensor that B does not list.
  std::optional<Terminal> Partner(const Terminal& a, const Listing& in_b, bool anywhere) const {
    // A name that both list means the same, whatever the matching says.
    if (const Terminal* b = in_b.WithKey(a.name)) return *b;
    const Graph& graph = metas_[0]->graph();
    const auto [id, port] = graph.LocateTensor(a.tensor);
    const absl::string_view node =
        id != kNoNode ? graph.node(id).name : SplitTensorName(a.tensor).first;
    std::vector<std::string> names;
    if (const auto paired = paired_nodes_.find(node); paired != paired_nodes_.end())
      names.push_back(Cat(paired->second, ":", port));
    names.push_back(a.tensor);
    for (const std::string& name : names) {
      if (const Terminal* b = in_b.Named(name)) return *b;
      // A search inside calls is slow, and only a tensor that the caller named can be there.
      const bool may_exist = in_b.graph().LocateTensor(name).node != kNoNode || id == kNoNode;
      if (!anywhere || !may_exist) continue;
      if (absl::StatusOr<Terminal> b = in_b.Find(name); b.ok()) return *std::move(b);
    }
    return std::nullopt;
  }

  // Each of `from_a`, with the partner that the caller named for it, if there is one.
  absl::StatusOr<Pairs> PairAsTold(const std::vector<Terminal>& from_a, const Listing& in_b) const {
    absl::flat_hash_map<std::string, std::string> told;
    for (const auto& [a, b] : options_.pairs) {
      for (const std::string& name : {a, inputs_[0].Whole(a)}) told[name] = b;
    }
    Pairs pairs;
    for (const Terminal& a : from_a) {
      pairs.push_back({a, {}});
      const auto found = told.contains(a.name) ? told.find(a.name) : told.find(a.tensor);
      if (found == told.end()) continue;
      GRAPHKIT_ASSIGN_OR_RETURN(pairs.back()[1], in_b.Find(found->second));
    }
    return pairs;
  }

  // By name or by shape, and what those leave open, in order.
  void PairConverted(const Both<Listing>& listings, Pairs& pairs) {
    std::vector<Both<Terminal>*> singles;
    Both<std::vector<NamedTensor>> ends;
    for (Both<Terminal>& pair : pairs) {
      if (!IsSingle(pair) || listings[0].Named(pair[0].tensor) == nullptr) continue;
      singles.push_back(&pair);
      ends[0].push_back({pair[0].name, pair[0].spec});
    }
    const std::vector<Terminal> left = Unpaired(listings[1], pairs);
    for (const Terminal& b : left) ends[1].push_back({b.name, b.spec});
    std::vector<int> partners = FindCounterparts(ends[0], ends[1]);
    for (size_t i = 0; i < singles.size(); ++i) {
      for (int k = 0;
           partners[i] < 0 && k < std::ssize(left) && pairs.size() >= listings[0].all().size();
           ++k) {
        if (std::ranges::count(partners, k) > 0 ||
            !MayBeCounterparts(ends[0][i].spec, ends[1][k].spec))
          continue;
        partners[i] = k;
        guessed_.push_back((*singles[i])[0].tensor);
      }
      if (partners[i] >= 0) (*singles[i])[1] = left[partners[i]];
    }
  }

  // Finds the other partners: by name, by the matching, or by being the only ones left.
  void PairTheRest(const Both<Listing>& listings, Pairs& pairs) {
    if (is_loose_) PairConverted(listings, pairs);
    absl::flat_hash_map<std::string, std::string> taken_by;  // A's tensor, by B's.
    for (const auto& [a, b] : pairs) taken_by[b.tensor] = a.tensor;
    const auto take = [&](Both<Terminal>& pair, const std::optional<Terminal>& b) {
      if (b && taken_by.try_emplace(b->tensor, pair[0].tensor).first->second == pair[0].tensor)
        pair[1] = *b;
    };
    for (Both<Terminal>& pair : pairs) {
      const bool is_listed = listings[0].Named(pair[0].tensor) != nullptr;
      if (IsSingle(pair)) take(pair, Partner(pair[0], listings[1], !is_listed));
    }
    const std::vector<Terminal> left = Unpaired(listings[1], pairs);
    if (left.size() == 1 && std::ranges::count_if(pairs, IsSingle) == 1 &&
        pairs.size() >= listings[0].all().size())
      take(*std::ranges::find_if(pairs, IsSingle), left[0]);
    for (Both<Terminal>& pair : pairs) {
      if (IsSingle(pair) && &listings == &outputs_)
        take(pair, Partner(pair[0], listings[1], /*anywhere=*/true));
    }
  }

  static std::vector<Terminal> Unpaired(const Listing& in_b, const Pairs& pairs) {
    absl::flat_hash_set<absl::string_view> paired;
    for (const Both<Terminal>& pair : pairs) paired.insert(pair[1].tensor);
    std::vector<Terminal> left;
    std::ranges::copy_if(in_b.all(), std::back_inserter(left),
                         [&](const Terminal& b) { return !paired.contains(b.tensor); });
    return left;
  }

  absl::StatusOr<Pairs> PairInputs() {
    std::vector<Terminal> fed = inputs_[0].all();
    for (const auto& [name, value] : options_.inputs) {
      if (inputs_[0].Named(name) != nullptr || inputs_[1].Named(name) != nullptr) continue;
      GRAPHKIT_ASSIGN_OR_RETURN(fed.emplace_back(), inputs_[0].Find(name), "input ", Quote(name));
    }
    GRAPHKIT_ASSIGN_OR_RETURN(Pairs pairs, PairAsTold(fed, inputs_[1]));
    for (const auto& [a, b] : pairs) {
      GRAPHKIT_REQUIRE(
          b.tensor.empty() || outputs_[1].Named(b.tensor) == nullptr ||
              inputs_[1].Named(b.tensor) != nullptr || inputs_[0].Named(a.tensor) == nullptr,
          "input ", Quote(a.name), " cannot be paired with the output ", Quote(b.name));
    }
    PairTheRest(inputs_, pairs);
    for (const Terminal& b : Unpaired(inputs_[1], pairs)) pairs.emplace_back()[1] = b;
    return pairs;
  }

  absl::StatusOr<Pairs> PairOutputs() {
    if (!options_.outputs.empty()) return PairChosenOutputs();
    GRAPHKIT_ASSIGN_OR_RETURN(Pairs pairs, PairAsTold(outputs_[0].all(), outputs_[1]));
    // Callers fetch a signature's outputs by their keys, so nothing else makes two of them a pair.
    const bool goes_by_key = has_signature_[0] && has_signature_[1] && !is_loose_;
    if (!goes_by_key) PairTheRest(outputs_, pairs);
    for (Both<Terminal>& pair : pairs) {
      if (const Terminal* b = outputs_[1].WithKey(pair[0].name); b != nullptr && IsSingle(pair))
        pair[1] = *b;
    }
    const std::vector<Terminal> left = Unpaired(outputs_[1], pairs);
    for (const auto& [a, b] : pairs) {
      if (!b.tensor.empty()) continue;
      GRAPHKIT_REQUIRE(goes_by_key || left.empty() || (is_loose_ && has_signature_[0]),
                       NoPartner(a), ", or choose with RunDiffOptions::outputs");
      NoteMissing(a, left);
    }
    for (const Terminal& b : left)
      run_.warnings.push_back(
          Cat("only B has the output ", Quote(b.name), ", so it is not compared"));
    GRAPHKIT_REQUIRE(has_signature_[0] || !std::ranges::all_of(pairs, IsSingle), models_[0].name(),
                     " and ", models_[1].name(),
                     " have no evident output in common; name one with RunDiffOptions::outputs and "
                     "RunDiffOptions::pairs");
    std::erase_if(pairs, IsSingle);
    if (!has_signature_[0] && !has_signature_[1]) AddOtherPorts(pairs);
    return pairs;
  }

  absl::StatusOr<Pairs> PairChosenOutputs() {
    std::vector<Terminal> chosen;
    for (const std::string& name : options_.outputs) {
      GRAPHKIT_ASSIGN_OR_RETURN(chosen.emplace_back(), outputs_[0].Find(name), "output ",
                                Quote(name));
    }
    GRAPHKIT_ASSIGN_OR_RETURN(Pairs pairs, PairAsTold(chosen, outputs_[1]));
    PairTheRest(outputs_, pairs);
    for (const Both<Terminal>& pair : pairs) GRAPHKIT_REQUIRE(!IsSingle(pair), NoPartner(pair[0]));
    return pairs;
  }

  std::string NoPartner(const Terminal& a) const {
    return Cat("output ", Quote(a.name), " has no evident partner in ", models_[1].name(),
               "; name one with RunDiffOptions::pairs");
  }

  void NoteMissing(const Terminal& a, const std::vector<Terminal>& left_in_b) {
    if (!has_signature_[0]) {
      run_.warnings.push_back(
          Cat("only A has the output ", Quote(a.name), ", so it is not compared"));
      return;
    }
    run_.outputs.push_back(
        {.a = a.name,
         .spec = a.spec,
         .discrepancy = {.mismatch = Cat("B lacks this output",
                                         left_in_b.empty()
                                             ? ""
                                             : "; if it was renamed, use RunDiffOptions::pairs")},
         .signature = options_.signature});
  }

  // An evident output is a node's first. Its others, such as TopK's indices, count as well.
  void AddOtherPorts(Pairs& pairs) {
    Both<std::vector<Knowns>> known;
    for (size_t i = 0, count = pairs.size(); i < count; ++i) {
      Both<NodeId> ids{};
      for (const int side : {0, 1})
        ids[side] = metas_[side]->graph().Find(SplitTensorName(pairs[i][side].tensor).first);
      if (ids[1] == kNoNode || !absl::EndsWith(pairs[i][1].tensor, ":0")) continue;
      const Node& a = metas_[0]->graph().node(ids[0]);
      const Node& b = metas_[1]->graph().node(ids[1]);
      if (!MayHaveOtherResults(a)) continue;
      for (const int side : {0, 1}) {
        if (known[side].empty()) known[side] = InferShapes(*metas_[side], metas_[side]->graph());
      }
      const Knowns& ports = known[0][ids[0]];
      for (size_t port = 1; port < ports.size(); ++port) {
        const Both<std::string> names = {Cat(a.name, ":", port), Cat(b.name, ":", port)};
        if (IsHandle(ports[port].spec().dtype)) continue;
        if (port < known[1][ids[1]].size()) {
          pairs.push_back({Terminal{names[0], names[0]}, Terminal{names[1], names[1]}});
        } else {
          NoteMissing({.name = names[0]}, {});
        }
      }
    }
  }

  // One output of a Switch is always dead, and a batch norm's others are for training.
  bool MayHaveOtherResults(const Node& node) const {
    const proto::OpDef* signature = metas_[0]->FindOpSignature(node.op);
    if (signature == nullptr || signature->output_arg().empty() ||
        KindOf(node) == OpKind::kSwitch || KindOf(node) == OpKind::kBatchNorm)
      return false;
    const proto::OpDef::ArgDef& first = signature->output_arg(0);
    return signature->output_arg_size() > 1 || !first.number_attr().empty() ||
           !first.type_list_attr().empty();
  }

  const Both<Model>& models_;
  const Both<Numerics>& numerics_;
  const RunDiffOptions& options_;
  RunDiff& run_;
  const absl::flat_hash_map<absl::string_view, absl::string_view> paired_nodes_;
  Both<const MetaGraph*> metas_{};
  Both<bool> has_signature_{};
  bool is_loose_ = false;
  std::vector<std::string> guessed_;  // A's tensors.
  Both<Listing> inputs_;
  Both<Listing> outputs_;
};

}  // namespace

std::string WholeName(const Graph& graph, absl::string_view tensor) {
  if (const Endpoint found = graph.LocateTensor(tensor); found.node != kNoNode)
    return graph.TensorName(found);
  const auto [node, port] = SplitTensorName(tensor);
  return Cat(node, ":", port);
}

std::vector<std::pair<std::string, NamedTensor>> InFileOrder(
    const MetaGraph& meta, const std::map<std::string, NamedTensor>& tensors) {
  std::vector<std::pair<std::string, NamedTensor>> list(tensors.begin(), tensors.end());
  absl::flat_hash_map<std::string, size_t> places;
  for (const absl::string_view order : {native::kInputOrder, native::kOutputOrder}) {
    const auto found = meta.header().collection_def().find(std::string(order));
    if (meta.graph().own_names().empty() || found == meta.header().collection_def().end()) continue;
    for (const std::string& name : found->second.node_list().value())
      places.try_emplace(name, places.size());
  }
  std::ranges::stable_sort(list, {}, [&](const auto& entry) { return places[entry.second.name]; });
  return list;
}

Terminal WithQuantizer(Terminal terminal, const Numerics& numerics) {
  const Quantizer* quantizer = numerics.Find(terminal.tensor);
  if (quantizer == nullptr) return terminal;
  terminal.quantizer = *quantizer;
  terminal.is_stored = terminal.spec.dtype == quantizer->dtype;
  if (terminal.is_stored) terminal.spec.dtype = DType::kFloat32;
  return terminal;
}

bool HaveLooseKeys(const Both<const MetaGraph*>& metas, const Both<Numerics>& numerics) {
  const auto is_made_up = [](const MetaGraph* meta) {
    if (meta->graph().own_names().empty() || meta->signatures().size() != 1) return false;
    return std::ranges::all_of(meta->signatures().begin()->second.outputs,
                               [](const auto& entry) { return entry.first == entry.second.name; });
  };
  return !IsSameFormat(numerics[0].kind, numerics[1].kind) ||
         std::ranges::any_of(metas, is_made_up);
}

absl::StatusOr<Terminals> PairTerminals(const Both<Model>& models, const Both<Numerics>& numerics,
                                        const Diff& diff, const RunDiffOptions& options,
                                        RunDiff& run) {
  return Pairer(models, numerics, diff, options, run).Run();
}

}  // namespace graphkit::divergence
