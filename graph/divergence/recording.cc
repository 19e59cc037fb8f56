#include "graphkit/graph/divergence/recording.h"

#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "graphkit/graph/diff/context.h"
#include "graphkit/graph/divergence/align/findings.h"
#include "graphkit/graph/divergence/align/recorded.h"
#include "graphkit/graph/divergence/experiment.h"
#include "graphkit/graph/divergence/gates.h"
#include "graphkit/graph/divergence/listed_ends.h"
#include "graphkit/graph/lower/lower.h"
#include "graphkit/graph/model/names.h"
#include "graphkit/graph/model/summary.h"
#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/base/throwing.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit {
namespace divergence {
namespace {

// Runtimes differ in the axes of size 1 that they keep.
Tensor WithAxesOf(const Shape& shape, const Tensor& x) {
  const bool fits = shape.IsKnown() && Squeezed(shape.dims()) == Squeezed(x.shape().dims());
  return fits ? Take(x.Contiguous()).Reshape(shape) : x;
}

bool Suits(const Tensor& array, const Terminal& terminal, const Spec& spec) {
  const bool is_stored = terminal.quantizer && terminal.quantizer->dtype == array.dtype();
  return (is_stored || IsFloat(array.dtype()) == IsFloat(spec.dtype)) &&
         MayBeCounterparts(WithAxesOf(spec.shape, array).spec(), spec);
}

// Such as output_0 and output_1.
bool AreNumbered(const std::vector<Terminal>& terminals) {
  std::set<std::string> words;
  for (const Terminal& terminal : terminals) {
    std::string word = terminal.name;
    std::erase_if(word, absl::ascii_isdigit);
    words.insert(word);
  }
  return words.size() == 1;
}

class RecordingComparer {
 public:
  RecordingComparer(const Model& model, const Recording& recording, const RunDiffOptions& options,
                    RunDiff& run)
      : model_(Take(Lower(model))),
        meta_(*Take(model_.MainGraph())),
        numerics_(Numerics::Of(model)),
        arrays_(recording.arrays),
        listed_inputs_(ListedEnds::TakeFrom(arrays_, "input")),
        listed_outputs_(ListedEnds::TakeFrom(arrays_, "output")),
        options_(options),
        run_(run) {}

  void Run() {
    const Signature interface = Take(FindInterface(meta_, options_.signature));
    inputs_ = TerminalsOf(interface.inputs);
    outputs_ = TerminalsOf(interface.outputs);
    for (const Terminal& output : outputs_) own_outputs_.insert(output.tensor);
    if (!options_.outputs.empty()) ChooseOutputs();
    Ensure(!outputs_.empty(),
           "the model has no evident output; name one with RunDiffOptions::outputs");
    CheckNames();
    std::vector<std::string> fed = NamedArrays(inputs_, !listed_inputs_);
    std::vector<std::string> fetched =
        NamedArrays(outputs_, !listed_outputs_ || !options_.outputs.empty());
    const Session session = Take(Session::Create(model_, options_.a));
    if (listed_inputs_) {
      PairListedInputs(fed);
    } else {
      ChooseInputs(session, fed);
    }
    const Feeds feeds = FeedsOf(fed);
    const std::vector<Tensor> results =
        Take(session.Run(feeds, Fetches(), internal::LimitsOf(options_)));
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (feeds.contains(inputs_[i].tensor))
        run_.inputs.push_back(
            {.a = inputs_[i].name, .b = fed[i], .spec = feeds.at(inputs_[i].tensor).spec()});
    }
    run_.tried = {{.inputs = run_.inputs}};
    if (listed_outputs_) PairListedOutputs(results, fetched);
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (fetched[i].empty() && !IsListed(outputs_[i]))
        fetched[i] = ArrayOfOutput(outputs_[i], results[i]);
      if (fetched[i].empty())
        run_.warnings.push_back(Cat("the recording lacks the output ", Quote(outputs_[i].name),
                                    ", so it is not compared"));
    }
    criteria_.emplace(options_, Both<Numerics>{numerics_, NumericsOf(fetched)});
    std::vector<bool> differs;
    differs.reserve(outputs_.size());
    for (size_t i = 0; i < outputs_.size(); ++i)
      differs.push_back(!fetched[i].empty() && !Judge(outputs_[i], results[i], fetched[i]));
    Ensure(!run_.outputs.empty(),
           "the recording has none of the model's outputs; pair one with RunDiffOptions::pairs, or "
           "name an inner tensor with RunDiffOptions::outputs");
    Take(criteria_->ExpectAllUsed(run_.outputs));
    if (listed_outputs_ && options_.outputs.empty()) ReportLostOutputs();
    Ensure(run_.outputs_differ() || has_numbers_, "the outputs are empty, infinite or NaN in both");
    run_.outputs_agree = !run_.outputs_differ();
    if (!options_.trace && rivals_.empty()) return;
    if (const absl::Status traced = Attempt([&] { Trace(feeds, fetched, differs); }); !traced.ok())
      run_.warnings.push_back(Cat("the model could not be traced: ", traced.message()));
    for (const auto& [array, output] : rivals_) {
      Ensure(!run_.outputs_agree || taken_.contains(array), "array ", Quote(array),
             " matches no tensor, and may be the output ", Quote(output),
             "; settle that with RunDiffOptions::pairs or RunDiffOptions::outputs");
    }
  }

 private:
  // Another runtime's quantised kernels round in their own way, so the recording counts as another
  // format.
  Numerics NumericsOf(const std::vector<std::string>& names) const {
    const bool has_halves = std::ranges::any_of(names, [&](const std::string& name) {
      return !name.empty() && arrays_.at(name).dtype() == DType::kFloat16;
    });
    return {.kind = numerics_.kind == ModelKind::kOnnx ? ModelKind::kTfLite : ModelKind::kOnnx,
            .precision = has_halves ? Precision::kFloat16 : Precision::kFull};
  }

  // The tensor that a name of the caller's stands for.
  std::string TensorOf(const std::string& name) const {
    for (const std::vector<Terminal>* terminals : {&inputs_, &outputs_}) {
      if (const auto found = std::ranges::find(*terminals, name, &Terminal::name);
          found != terminals->end())
        return found->tensor;
    }
    return WholeName(meta_.graph(), Take(PathToTensor(meta_, name, options_.signature)));
  }

  void CheckNames() {
    for (const auto& [name, value] : options_.inputs) given_[TensorOf(name)] = value;
    for (const auto& [name, array] : options_.pairs) {
      Ensure(arrays_.contains(array), "the recording has no array ", Quote(array));
      told_[array] = TensorOf(name);
    }
  }

  Terminal TerminalOf(const std::string& key, const NamedTensor& tensor) const {
    return WithQuantizer(
        {key, WholeName(meta_.graph(), tensor.name), tensor.spec, inputs::DefaultOf(tensor)},
        numerics_);
  }
  std::vector<Terminal> TerminalsOf(const std::map<std::string, NamedTensor>& tensors) const {
    std::vector<Terminal> terminals;
    terminals.reserve(tensors.size());
    const bool goes_by_file =
        (listed_inputs_ || listed_outputs_) && numerics_.kind == ModelKind::kOnnx;
    auto ordered = InFileOrder(meta_, tensors);
    if (!goes_by_file) ordered.assign(tensors.begin(), tensors.end());
    for (const auto& [key, tensor] : ordered) terminals.push_back(TerminalOf(key, tensor));
    if (!goes_by_file && AreNumbered(terminals))
      std::ranges::stable_sort(terminals, {}, [](const Terminal& end) { return end.name.size(); });
    return terminals;
  }
  // The other formats go by keys, and lose the order of the function that they were made from.
  bool AreInOrder(const std::vector<Terminal>& terminals) const {
    return numerics_.kind == ModelKind::kOnnx || AreNumbered(terminals);
  }
  // A tensor that the caller chose as an output may be an inner one.
  bool IsListed(const Terminal& output) const {
    return listed_outputs_ && own_outputs_.contains(output.tensor);
  }
  void ChooseOutputs() {
    const std::vector<Terminal> listed = std::exchange(outputs_, {});
    for (const std::string& name : options_.outputs) {
      const auto found = std::ranges::find(listed, name, &Terminal::name);
      outputs_.push_back(
          found != listed.end()
              ? *found
              : TerminalOf(name, {Take(PathToTensor(meta_, name, options_.signature)),
                                  {DType::kInvalid, Shape::UnknownRank()}}));
    }
  }
  std::vector<std::string> Fetches() const {
    std::vector<std::string> fetches;
    fetches.reserve(outputs_.size());
    for (const Terminal& output : outputs_) fetches.push_back(output.tensor);
    return fetches;
  }

  // For each terminal, the array that the caller named, or else if `by_name` one that has one of
  // its names. Empty if there is none.
  std::vector<std::string> NamedArrays(const std::vector<Terminal>& terminals, bool by_name) {
    std::vector<std::string> names;
    for (const Terminal& terminal : terminals) {
      std::string& found = names.emplace_back();
      for (const auto& [name, value] : arrays_) {
        if (by_name && found.empty() && !told_.contains(name) &&
            (name == terminal.tensor || StemOfName(name) == StemOfName(terminal.name)))
          found = name;
      }
      for (const auto& [name, array] : options_.pairs) {
        if (TensorOf(name) == terminal.tensor) found = array;
      }
      if (!found.empty()) taken_.insert(found);
    }
    return names;
  }

  // Whether nothing but its values can tell what an array is.
  bool IsLoose(const std::string& name) const {
    return !taken_.contains(name) && !told_.contains(name) &&
           meta_.graph().LocateTensor(name).node == kNoNode;
  }

  std::vector<std::string> ArraysThatSuit(const Terminal& terminal, const Spec& spec) const {
    std::vector<std::string> names;
    for (const auto& [name, value] : arrays_) {
      if (IsLoose(name) && Suits(value, terminal, spec)) names.push_back(name);
    }
    return names;
  }

  void PairListedInputs(std::vector<std::string>& fed) {
    const auto suits = [&](size_t i, const std::string& name) {
      return inputs_[i].default_value.is_null() &&
             Suits(arrays_.at(name), inputs_[i], inputs_[i].spec);
    };
    listed_inputs_->Pair(inputs_, AreInOrder(inputs_), suits, fed, run_.warnings);
    for (size_t i = 0; i < inputs_.size(); ++i) {
      Ensure(!fed[i].empty() || !given_.empty() || !inputs_[i].default_value.is_null(),
             "no recorded input suits ", Quote(inputs_[i].name), " (", inputs_[i].spec,
             "); name an array with RunDiffOptions::pairs");
    }
    taken_.insert(fed.begin(), fed.end());
    for (const std::string& name : listed_inputs_->unpaired()) {
      taken_.insert(name);
      run_.warnings.push_back(Cat("the model lacks the recording's input ", Quote(name)));
    }
  }

  void PairListedOutputs(const std::vector<Tensor>& results, std::vector<std::string>& fetched) {
    const auto suits = [&](size_t i, const std::string& name) {
      return IsListed(outputs_[i]) && Suits(arrays_.at(name), outputs_[i],
                                            Take(RealValueOf(outputs_[i], results[i])).spec());
    };
    const bool are_all = options_.outputs.empty();
    listed_outputs_->Pair(outputs_, are_all && AreInOrder(outputs_), suits, fetched, run_.warnings);
    if (are_all) listed_outputs_->PairRest(fetched);  // The report then shows how they are unlike.
    taken_.insert(fetched.begin(), fetched.end());
  }

  void ReportLostOutputs() {
    for (const std::string& name : listed_outputs_->unpaired()) {
      taken_.insert(name);
      run_.outputs.push_back(
          {.b = name,
           .spec = arrays_.at(name).spec(),
           .discrepancy = {.mismatch = "the model lacks this output; to do without it, list the "
                                       "others in RunDiffOptions::outputs"}});
    }
  }

  // If several arrays suit the inputs that have none by name, it takes those from which the outputs
  // come nearest to an array.
  void ChooseInputs(const Session& session, std::vector<std::string>& fed) {
    constexpr size_t kMostChoices = 24;
    std::vector<std::vector<std::string>> choices = {fed};
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (!fed[i].empty() || given_.contains(inputs_[i].tensor) ||
          !inputs_[i].default_value.is_null())
        continue;
      // What was given may make it needless.
      if (!given_.empty() && ArraysThatSuit(inputs_[i], inputs_[i].spec).empty()) continue;
      for (const std::vector<std::string>& choice : std::exchange(choices, {})) {
        for (const std::string& name : ArraysThatSuit(inputs_[i], inputs_[i].spec)) {
          if (std::ranges::count(choice, name) == 0) choices.emplace_back(choice)[i] = name;
        }
      }
      Ensure(!choices.empty() && choices.size() <= kMostChoices,
             choices.empty() ? "no array suits" : "many arrays suit", " the input ",
             Quote(inputs_[i].name), " (", inputs_[i].spec,
             "); name one with RunDiffOptions::pairs");
    }
    fed = *std::ranges::max_element(
        choices, {},
        [&, known = std::map<std::vector<std::string>, double>()](
            const std::vector<std::string>& choice) mutable {
          if (!known.contains(choice))
            known[choice] = Attempt([&] { return Nearness(session, choice); }).value_or(-INFINITY);
          return known[choice];
        });
    taken_.insert(fed.begin(), fed.end());
  }

  double Nearness(const Session& session, const std::vector<std::string>& fed) const {
    const Tensor result =
        Take(session.Run(FeedsOf(fed), {outputs_[0].tensor}, internal::LimitsOf(options_)))[0];
    double best = -INFINITY;
    for (const auto& [name, value] : arrays_) {
      if (value.size() != result.size() || std::ranges::count(fed, name) > 0) continue;
      if (const Discrepancy d = Distance(outputs_[0], result, value).discrepancy;
          d.mismatch.empty())
        best = std::max(best, d.snr);
    }
    return best;
  }

  Feeds FeedsOf(const std::vector<std::string>& fed) const {
    Feeds feeds = given_;
    for (size_t i = 0; const Terminal& input : inputs_) {
      const std::string& array = fed[i++];
      const Tensor value = given_.contains(input.tensor) ? given_.at(input.tensor)
                           : array.empty()               ? input.default_value
                                           : WithAxesOf(input.spec.shape, arrays_.at(array));
      if (!value.is_null()) feeds[input.tensor] = Take(FeedFor(input, value));
    }
    return feeds;
  }

  Measurement Distance(const Terminal& output, const Tensor& result, const Tensor& recorded) const {
    Ensure(!IsHandle(result.dtype()), "output ", Quote(output.name), " has no elements to compare");
    return Take(MeasureOutputs(Take(RealValueOf(output, result)),
                               Take(RealValueOf(output, WithAxesOf(result.shape(), recorded))),
                               {options_.rtol, options_.atol}));
  }

  // For an output that has none by name. Empty if none suits it. The others that might be its own
  // become rivals.
  std::string ArrayOfOutput(const Terminal& terminal, const Tensor& result) {
    const std::vector<std::string> names =
        ArraysThatSuit(terminal, Take(RealValueOf(terminal, result)).spec());
    for (const auto& [name, value] : arrays_) {
      if (names.empty() ? IsLoose(name) : std::ranges::count(names, name) > 0)
        rivals_.try_emplace(name, terminal.name);
    }
    if (names.empty()) return "";
    std::string array = std::ranges::max(names, {}, [&](const std::string& name) {
      return Distance(terminal, result, arrays_.at(name)).discrepancy.snr;
    });
    taken_.insert(array);
    if (names.size() > 1)
      run_.warnings.push_back(Cat("output ", Quote(terminal.name), " is paired with ", Quote(array),
                                  " only by their values"));
    return array;
  }

  // Whether there is no difference.
  bool Judge(const Terminal& terminal, const Tensor& result, const std::string& array) {
    const Tensor real = Take(RealValueOf(terminal, result));
    RunDiff::Output& output = run_.outputs.emplace_back(
        RunDiff::Output{.a = terminal.name, .b = array, .spec = real.spec(), .trial = 0});
    if (criteria_->Assign(output, {&real, 1})) run_.precision = criteria_->reason();
    const Measurement measured = Distance(terminal, result, arrays_.at(array));
    output.discrepancy = Gated(output, measured.discrepancy);
    if (criteria_->allows_rounding() && !measured.is_significant) output.discrepancy.outside = 0;
    if (output.gate.min_top1)
      Take(Top1::Of(real, Take(RealValueOf(terminal, WithAxesOf(real.shape(), arrays_.at(array))))))
          .Judge(output);
    has_numbers_ |= real.size() > 0 &&
                    (!IsFloat(real.dtype()) ||
                     std::ranges::any_of(Take(Cast(real, DType::kFloat64)).ToVector<double>(),
                                         [](double x) { return std::isfinite(x); }));
    return output.discrepancy.agrees();
  }

  void Trace(const Feeds& feeds, const std::vector<std::string>& fetched,
             const std::vector<bool>& differs) {
    if (options_.progress) options_.progress("tracing");
    const ThreadCountScope threads(options_.a.threads);
    const TracedRun traced =
        Take(TracedRun::Start(model_, options_.a, internal::LimitsOf(options_), feeds, Fetches()));
    Replay replay(traced, numerics_);
    std::map<std::string, Endpoint> by_name;
    for (const NodeId id : replay.order()) {
      for (const Endpoint tensor : replay.OutputsOf(id))
        by_name.try_emplace(std::string(StemOfName(replay.NameOf(tensor))), tensor);
    }
    std::vector<RecordedArray> arrays;
    for (size_t i = 0; i < fetched.size(); ++i) {
      if (!fetched[i].empty())
        arrays.push_back({fetched[i], arrays_.at(fetched[i]), traced.program().fetches[i]});
    }
    for (const auto& entry : arrays_) {
      if (taken_.contains(entry.first)) continue;
      const std::string stem(
          StemOfName(told_.contains(entry.first) ? told_[entry.first] : entry.first));
      arrays.push_back({entry.first, Take(entry.second.ContiguousOn(nullptr)),
                        by_name.contains(stem) ? by_name[stem] : Endpoint()});
    }
    // An error that is far below that of the outputs does not explain it.
    double least_snr = INFINITY;
    for (const RunDiff::Output& output : run_.outputs)
      least_snr = std::min(least_snr, output.discrepancy.snr);
    const double share = run_.outputs_agree ? 10 : 0.01;
    const bool has_halves = std::ranges::any_of(
        arrays_, [](const auto& entry) { return entry.second.dtype() == DType::kFloat16; });
    const double allowance =
        std::max(kHeadroom * NoiseOf(std::max(criteria_->noise(),
                                              has_halves ? Precision::kFloat16 : Precision::kFull)),
                 std::min(share * std::pow(10, -least_snr / 20), 0.005));
    const std::vector<Tie> ties = AlignWithRecording(replay, arrays, allowance);
    Findings findings =
        Findings::Of(replay, nullptr, ties, differs, criteria_->noise() != Precision::kFull);
    run_.causes = std::move(findings.causes);
    run_.points = std::move(findings.points);
    run_.layers = std::move(findings.layers);
    std::ranges::move(findings.warnings, std::back_inserter(run_.warnings));
    WarnOfUntied(arrays, ties);
  }

  void WarnOfUntied(const std::vector<RecordedArray>& arrays, const std::vector<Tie>& ties) {
    constexpr size_t kShown = 3;
    for (const Tie& tie : ties) taken_.insert(tie.partner_name);
    std::vector<std::string> names;
    for (const RecordedArray& array : arrays) {
      if (!taken_.contains(array.name)) names.push_back(Quote(array.name));
    }
    if (!names.empty())
      run_.warnings.push_back(Cat("no tensor of the model was found for ",
                                  Plural(std::ssize(names), "array"), ": ",
                                  absl::StrJoin(absl::MakeSpan(names).subspan(0, kShown), ", "),
                                  names.size() > kShown ? ", ..." : ""));
  }

  const Model model_;
  const MetaGraph& meta_;
  const Numerics numerics_;
  std::map<std::string, Tensor> arrays_;
  std::optional<ListedEnds> listed_inputs_;
  std::optional<ListedEnds> listed_outputs_;
  std::set<std::string> own_outputs_;  // The tensors of the signature, whichever were chosen.
  const RunDiffOptions& options_;
  std::optional<Criteria> criteria_;  // Once the outputs are paired.
  RunDiff& run_;
  std::vector<Terminal> inputs_;
  std::vector<Terminal> outputs_;
  Feeds given_;                              // By tensor.
  std::map<std::string, std::string> told_;  // The tensors that the caller named for arrays.
  std::set<std::string> taken_;              // The arrays that have a tensor.
  std::map<std::string, std::string>
      rivals_;  // The outputs that arrays might be, unless they prove to be something else.
  bool has_numbers_ = false;
};

}  // namespace
}  // namespace divergence

absl::StatusOr<Recording> Record(const Model& model, const Feeds& feeds,
                                 const std::vector<std::string>& fetches,
                                 const SessionOptions& options) {
  return Attempt([&] {
    divergence::TracedRun run =
        Take(divergence::TracedRun::Start(Take(Lower(model)), options, {}, feeds, fetches));
    const Graph& graph = run.program().graph;
    Recording recording;
    for (const NodeId id : run.program().order) run.Hold(id);
    for (const NodeId id : run.program().order) {
      Take(run.AdvanceTo(id));
      for (int32_t port = 0; const Tensor& value : run.values(id)) {
        const Endpoint tensor = {id, port++};
        const bool has_name = graph.own_names().empty() ||
                              run.program().steps[id].kind == Step::Kind::kFeed ||
                              std::ranges::count(graph.OwnNamesOf(id), tensor,
                                                 &Graph::TensorNames::value_type::first) > 0;
        if (!run.IsConstant(id) && has_name && SizeOf(value.dtype()) > 0 &&
            !IsHandle(value.dtype()))
          recording.arrays.try_emplace(run.TensorName(tensor), value);
      }
    }
    return recording;
  });
}

absl::StatusOr<Diff> CompareWithRecording(const Model& model, const Recording& recording,
                                          const RunDiffOptions& options) {
  GRAPHKIT_RETURN_IF_ERROR(divergence::ValidateCriteria(options));
  GRAPHKIT_REQUIRE(options.data == nullptr && options.repro.empty() && options.shapes.empty() &&
                       options.ranges.empty(),
                   "a recording has its own inputs, and gives no repro");
  for (const auto& [name, value] : recording.arrays)
    GRAPHKIT_REQUIRE(value.has_data() || (!value.is_null() && value.size() == 0), "array ",
                     Quote(name), " has no value");
  const std::string content = Plural(std::ssize(recording.arrays), "array");
  Diff diff = {.a = model.name(),
               .b = Printable(recording.name),
               .paired_nodes = std::vector<std::pair<std::string, std::string>>(),
               .run = RunDiff{.rtol = options.rtol, .atol = options.atol, .trials = 1}};
  diff.changes = {{.part = Part::kMetadata,
                   .a = "file",
                   .b = "file",
                   .differences = {{"format", ToString(model.kind()), content}}}};
  diff.context = std::make_shared<const internal::DiffContext>(
      internal::DiffContext{.overview = {{.headline = "a model against a recording"}}});
  GRAPHKIT_RETURN_IF_ERROR(
      Attempt([&] { divergence::RecordingComparer(model, recording, options, *diff.run).Run(); }),
      diff.b);
  GRAPHKIT_RETURN_IF_ERROR(StopCondition{.cancel = options.cancel}.Check());
  return diff;
}

}  // namespace graphkit
