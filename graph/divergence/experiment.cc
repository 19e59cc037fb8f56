#include "graphkit/graph/divergence/experiment.h"

#include <cmath>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "graphkit/graph/exec/tables.h"
#include "graphkit/graph/inputs/feed_uses.h"
#include "graphkit/graph/inputs/strings.h"
#include "graphkit/graph/ops/core/node_traits.h"
#include "graphkit/graph/ops/registry.h"
#include "graphkit/graph/passes/prune.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit::divergence {
namespace {

// What both models accept, in A's layout.
Spec CommonSpec(const Both<Terminal>& pair) {
  const auto& [a, b] = pair;
  if (a.name.empty()) return b.spec;
  for (const Arrangement arrangement : ArrangementsBetween(a.spec.shape, b.spec.shape)) {
    if (a.spec.shape.has_rank() && RearrangedShape(a.spec.shape, arrangement) == b.spec.shape)
      return a.spec;
  }
  if (b.layout != Arrangement::kSame)
    return {a.spec.dtype,
            MergeShapes(a.spec.shape, RearrangedShape(b.spec.shape, InverseOf(b.layout)))
                .value_or(a.spec.shape)};
  const std::vector<Arrangement> back = ArrangementsBetween(b.spec.shape, a.spec.shape);
  if (back.empty()) return a.spec;
  return {a.spec.dtype, MergeShapes(a.spec.shape, back[0] == Arrangement::kSame
                                                      ? b.spec.shape
                                                      : RearrangedShape(b.spec.shape, back[0]))
                            .value_or(a.spec.shape)};
}

// The generator's inputs, with the values, the shapes and the ranges that the caller chose.
absl::StatusOr<std::vector<inputs::Input>> ChosenInputs(const Both<const MetaGraph*>& metas,
                                                        const std::vector<Both<Terminal>>& pairs,
                                                        const RunDiffOptions& options) {
  std::vector<inputs::Input> all;
  all.reserve(pairs.size());
  for (const Both<Terminal>& pair : pairs) {
    const Terminal& first = pair[pair[0].name.empty() ? 1 : 0];
    inputs::Input& input = all.emplace_back(inputs::Input{first.name, CommonSpec(pair)});
    // A's callers know nothing of an input that only B has, so they get its default.
    (pair[0].name.empty() ? input.value : input.default_value) = first.default_value;
    // A quantised input's range tells whether it takes pixels, or numbers of the usual size.
    for (const Terminal& terminal : pair) {
      constexpr double kNarrowestUsual = 0.5;
      constexpr double kWidestUsual = 32;
      if (!terminal.quantizer || !IsFloat(input.spec.dtype)) continue;
      auto [low, high] = terminal.quantizer->range();
      // One that is far narrower may be the very fault, unless both models have it.
      if (high - low < kNarrowestUsual && pair[0].quantizer != pair[1].quantizer) continue;
      if (high - low < kWidestUsual)
        std::tie(low, high) = std::pair(std::max(low, -1.0), std::min(high, 1.0));
      if (input.range)
        std::tie(low, high) =
            std::pair(std::max(low, input.range->first), std::min(high, input.range->second));
      if (low < high) input.range = {low, high};
    }
  }
  // A's names come before B's, and keys before tensors.
  absl::flat_hash_map<std::string, inputs::Input*> by_name;
  for (const int side : {0, 1}) {
    for (const auto member : {&Terminal::name, &Terminal::tensor}) {
      for (size_t i = 0; i < pairs.size(); ++i)
        by_name.try_emplace(pairs[i][side].*member, &all[i]);
    }
  }
  const auto find = [&](const std::string& name) -> inputs::Input* {
    for (const std::string& spelling :
         {name, WholeName(metas[0]->graph(), name), WholeName(metas[1]->graph(), name)}) {
      if (const auto found = by_name.find(spelling); found != by_name.end()) return found->second;
    }
    return nullptr;
  };
  for (const auto& [name, value] : options.inputs) {
    GRAPHKIT_REQUIRE(value.has_data(), "input ", Quote(name), " has no value");
    GRAPHKIT_REQUIRE(find(name) != nullptr, "input ", Quote(name),
                     " is a second key for a tensor; give the value under its other key");
    GRAPHKIT_ASSIGN_OR_RETURN(find(name)->value, value.To(nullptr));
    GRAPHKIT_ASSIGN_OR_RETURN(find(name)->value,
                              inputs::FitStrings(find(name)->value, find(name)->spec), "input ",
                              Quote(name));
  }
  for (const auto& [name, shape] : options.shapes) {
    GRAPHKIT_REQUIRE(find(name) != nullptr, "there is no input ", Quote(name), " to give a shape");
    find(name)->shape = shape;
  }
  for (const auto& [name, range] : options.ranges) {
    GRAPHKIT_REQUIRE(find(name) != nullptr, "there is no input ", Quote(name), " to give a range");
    GRAPHKIT_REQUIRE(range.first <= range.second && std::isfinite(range.second - range.first),
                     "the range of ", Quote(name), " is empty or endless");
    find(name)->range = range;
  }
  return all;
}

// Prunes one model to the outputs. Forgets the inputs that they do not need, and notes the tables
// that the others index.
absl::Status StudyUses(const Model& model, int side, const RunDiffOptions& options,
                       Experiment& experiment, std::vector<inputs::Input>& inputs) {
  GRAPHKIT_ASSIGN_OR_RETURN(const MetaGraph* meta, model.MainGraph());
  std::optional<absl::StatusOr<Session>> session;
  const auto read_table = [&](const std::string& tensor) -> absl::StatusOr<Tensors> {
    if (!session) session = Session::Create(model, side == 0 ? options.a : options.b);
    GRAPHKIT_RETURN_IF_ERROR(session->status());
    return ExportTable(**session, tensor, internal::LimitsOf(options));
  };
  Request request = {.fetches = experiment.Fetches(side)};
  absl::flat_hash_map<std::string, size_t> feeds;
  for (const Both<Terminal>& pair : experiment.inputs) {
    const std::string& tensor = pair[side].tensor;
    if (!tensor.empty() && feeds.try_emplace(tensor, feeds.size()).second)
      request.feeds.push_back(tensor);
  }
  Program& program = experiment.programs[side];
  GRAPHKIT_ASSIGN_OR_RETURN(program, Prune(*meta, request, {options.deadline, options.cancel}));
  experiment.feeds[side] = std::move(request.feeds);
  const std::vector<inputs::FeedUse> uses = inputs::FindUses(*meta, program);
  for (size_t i = 0; i < inputs.size(); ++i) {
    std::string& tensor = experiment.inputs[i][side].tensor;
    if (tensor.empty()) continue;
    const size_t feed = feeds.at(tensor);
    if (!uses[feed].is_needed) tensor.clear();
    if (side == 0) inputs[i].feed = feed;
    inputs::FeedUse& use = inputs[i].use;
    const std::optional<int64_t> rows = uses[feed].table_size;
    if (rows && rows < use.table_size) inputs[i].shared_rows = rows;
    inputs::FeedUse own = uses[feed];
    if (use.table_size) own.table_size = use.table_size;
    inputs::LearnWords(inputs[i].spec.dtype, read_table, own);
    use.Merge(own, /*is_rival=*/side == 1);
  }
  return absl::OkStatus();
}

// Notes whether the models keep state from run to run, and warns of their random ops.
void StudyEffects(const Both<const MetaGraph*>& metas, Experiment& experiment,
                  std::vector<std::string>& warnings) {
  constexpr int kShown = 3;
  std::set<std::string> random;
  for (const int side : {0, 1}) {
    ForEachReachableOp(*metas[side], experiment.programs[side], [&](const Node& node, bool) {
      const Op* op = FindOp(node.op);
      // A user's op has no traits, so its name must tell.
      if (KindOf(node) == OpKind::kRandom || absl::StartsWith(node.op, "Random"))
        random.insert(Cat(Quote(node.name), " (", Printable(node.op), ")"));
      experiment.keeps_state |= (op != nullptr && op->effect == Effect::kWritesVariable) ||
                                KindOf(node) == OpKind::kTableUpdate;
    });
  }
  if (random.empty()) return;
  experiment.keeps_state = true;
  const auto end = std::ranges::next(random.begin(), kShown, random.end());
  warnings.push_back(
      Cat("random ops give both models the same numbers only if their seeds match, or without "
          "seeds their names: ",
          absl::StrJoin(random.begin(), end, ", "), end == random.end() ? "" : ", ..."));
}

// `likely` is the arrangement to take, if it fits.
absl::StatusOr<Tensor> Adapted(const Tensor& value, const Spec& wanted, Arrangement likely) {
  const std::vector<Arrangement> fitting = ArrangementsBetween(value.shape(), wanted.shape);
  const Arrangement arrangement = fitting.empty()                           ? Arrangement::kSame
                                  : std::ranges::count(fitting, likely) > 0 ? likely
                                                                            : fitting[0];
  const bool are_integers = IsInteger(value.dtype()) && IsInteger(wanted.dtype);
  const bool converts = are_integers || (IsFloat(value.dtype()) && IsFloat(wanted.dtype));
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor adapted,
                            Rearranged(value, arrangement,
                                       {converts ? wanted.dtype : value.dtype(),
                                        RearrangedShape(value.shape(), arrangement)}));
  if (are_integers && value.dtype() != wanted.dtype) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor narrow, Cast(value, wanted.dtype));
    GRAPHKIT_REQUIRE(ToInts(narrow) == ToInts(value), "the values do not fit in ", wanted.dtype);
  }
  return adapted;
}

}  // namespace

absl::StatusOr<Experiment> Experiment::Make(const Both<Model>& models, Terminals terminals,
                                            const RunDiffOptions& options,
                                            std::vector<std::string>& warnings) {
  Experiment experiment = {.signature = options.signature,
                           .inputs = std::move(terminals.inputs),
                           .outputs = std::move(terminals.outputs),
                           .guessed_outputs = std::move(terminals.guessed_outputs)};
  Both<const MetaGraph*> metas{};
  for (const int side : {0, 1}) {
    GRAPHKIT_ASSIGN_OR_RETURN(metas[side], models[side].MainGraph());
  }
  GRAPHKIT_ASSIGN_OR_RETURN(std::vector<inputs::Input> all,
                            ChosenInputs(metas, experiment.inputs, options));
  for (const int side : {0, 1}) {
    GRAPHKIT_RETURN_IF_ERROR(StudyUses(models[side], side, options, experiment, all),
                             models[side].name());
  }
  StudyEffects(metas, experiment, warnings);

  std::vector<inputs::Input> needed;
  for (size_t i = 0; Both<Terminal> & pair : std::exchange(experiment.inputs, {})) {
    const auto& [a, b] = pair;
    inputs::Input& input = all[i++];
    if (a.tensor.empty() && b.tensor.empty()) continue;
    if (a.tensor.empty() != b.tensor.empty())
      warnings.push_back(Cat("only ", b.tensor.empty() ? "A" : "B", " uses the input ",
                             Quote(b.tensor.empty() ? a.name : b.name)));
    if (!a.name.empty() && input.value.is_null() && input.spec.shape != a.spec.shape &&
        a.spec.shape.has_rank())
      warnings.push_back(Cat("B takes input ", Quote(a.name), " only as ", b.spec.shape,
                             ", so the other shapes that A takes are not tried"));
    needed.push_back(std::move(input));
    experiment.inputs.push_back(std::move(pair));
  }
  experiment.generator.emplace(experiment.programs[0], std::move(needed));
  return experiment;
}

bool Experiment::is_random() const {
  return std::ranges::any_of(generator->inputs(), &Tensor::is_null, &inputs::Input::value);
}

std::vector<std::string> Experiment::Fetches(int side) const {
  std::vector<std::string> fetches;
  fetches.reserve(outputs.size());
  for (const Both<Terminal>& output : outputs) fetches.push_back(output[side].tensor);
  return fetches;
}

absl::StatusOr<Feeds> Experiment::FeedsOf(int side,
                                          const std::vector<inputs::Sample>& samples) const {
  Feeds feeds;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Terminal& terminal = inputs[i][side];
    if (terminal.tensor.empty()) continue;
    // Each model has its own default.
    const Tensor& value = samples[i].is_default ? terminal.default_value : samples[i].value;
    if (value.is_null())
      return absl::FailedPreconditionError(
          Cat("input ", Quote(terminal.name), " has no default value"));
    // Integers that were given are A's, unless only B takes such.
    const Terminal& reader = inputs[i][inputs[i][0].is_stored ? 0 : 1];
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor real,
                              reader.is_stored ? RealValueOf(reader, value) : value);
    GRAPHKIT_ASSIGN_OR_RETURN(feeds[terminal.tensor], FeedFor(terminal, real), "input ",
                              Quote(terminal.name));
  }
  return feeds;
}

absl::StatusOr<std::vector<inputs::Sample>> Experiment::SamplesOf(const Feeds& data,
                                                                  const inputs::Recipe& recipe) {
  GRAPHKIT_ASSIGN_OR_RETURN(std::vector<inputs::Sample> samples, generator->Make(recipe));
  for (const auto& entry : data) {
    const auto has_name = [&](const Terminal& each) {
      return entry.first == each.name || entry.first == each.tensor ||
             entry.first + ":0" == each.tensor;
    };
    const auto pair = std::ranges::find_if(
        inputs, [&](const Both<Terminal>& each) { return std::ranges::any_of(each, has_name); });
    if (pair == inputs.end()) continue;
    const Spec& spec = generator->inputs()[pair - inputs.begin()].spec;
    GRAPHKIT_ASSIGN_OR_RETURN(Tensor value, entry.second.ContiguousOn(nullptr));
    if (Dims dims = value.shape().dims(); value.rank() + 1 == spec.shape.rank()) {
      dims.insert(dims.begin(), 1);
      value = value.Reshape(dims);
    }
    GRAPHKIT_ASSIGN_OR_RETURN(value, inputs::FitStrings(value, spec), "input ", Quote(entry.first));
    samples[pair - inputs.begin()] = {.value = value};
  }
  return samples;
}

absl::StatusOr<Tensor> RealValueOf(const Terminal& terminal, const Tensor& value) {
  return terminal.quantizer && terminal.quantizer->dtype == value.dtype()
             ? terminal.quantizer->Decode(value)
             : value;
}

absl::StatusOr<Tensor> FeedFor(const Terminal& input, const Tensor& value) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor adapted, Adapted(value, input.spec, input.layout));
  return input.is_stored && IsFloat(adapted.dtype()) ? input.quantizer->Encode(adapted) : adapted;
}

}  // namespace graphkit::divergence
