#include "graphkit/graph/divergence/experiment.h"

#include <cmath>

#include "graphkit/graph/divergence/index_limit.h"
#include "graphkit/graph/model/summary.h"
#include "graphkit/graph/passes/inline.h"
#include "graphkit/graph/passes/prune.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/random.h"

namespace graphkit::divergence {
namespace {

using Terminals = std::vector<Terminal>;
using Kind = std::map<std::string, NamedTensor> Signature::*;

std::string WithPort(absl::string_view tensor) {
  const auto [node, port] = SplitTensorName(tensor);
  return Cat(node, ":", port);
}

class Designer {
 public:
  Designer(const Both<Model>& models, const Diff& diff, const RunDiffOptions& options,
           std::vector<std::string>& warnings)
      : models_(models),
        options_(options),
        warnings_(warnings),
        partners_(diff.paired_nodes->begin(), diff.paired_nodes->end()) {}

  absl::StatusOr<Experiment> Run() && {
    for (const int side : {0, 1}) {
      GRAPHKIT_ASSIGN_OR_RETURN(metas_[side], models_[side].MainGraph());
    }
    for (const int side : {0, 1}) {
      const bool is_exempt =
          metas_[side]->signatures().empty() && !metas_[1 - side]->signatures().empty();
      GRAPHKIT_ASSIGN_OR_RETURN(interfaces_[side],
                                FindInterface(*metas_[side], is_exempt ? "" : options_.signature),
                                models_[side].name());
    }
    GRAPHKIT_RETURN_IF_ERROR(ChooseOutputs());
    GRAPHKIT_RETURN_IF_ERROR(ChooseInputs());
    return std::move(experiment_);
  }

 private:
  absl::StatusOr<Terminal> Find(int side, Kind kind, const std::string& name) const {
    for (const bool by_key : {true, false}) {
      for (const auto& [key, tensor] : interfaces_[side].*kind) {
        if (by_key ? key == name : WithPort(tensor.name) == WithPort(name))
          return Terminal{key, WithPort(tensor.name), tensor.spec};
      }
    }
    Graph graph = metas_[side]->graph();
    GRAPHKIT_RETURN_IF_ERROR(Inliner(*metas_[side], graph).FindTensor(name).status(),
                             models_[side].name());
    return Terminal{name, WithPort(name)};
  }

  Terminals Listed(int side, Kind kind) const {
    Terminals all;
    for (const auto& [key, tensor] : interfaces_[side].*kind)
      all.push_back({key, WithPort(tensor.name), tensor.spec});
    return all;
  }

  // B's terminal for one of A's. Only if `anywhere` may it be a tensor that B does not list.
  std::optional<Terminal> Partner(const Terminal& a, Kind kind, bool anywhere) const {
    const auto [node, port] = SplitTensorName(a.tensor);
    const Terminals listed = Listed(1, kind);
    // A name that both list means the same, whatever the matching says.
    std::vector<std::string> names(std::ranges::count(listed, a.name, &Terminal::name), a.name);
    if (const auto paired = partners_.find(std::string(node)); paired != partners_.end())
      names.push_back(Cat(paired->second, ":", port));
    names.push_back(a.tensor);
    for (const std::string& name : names) {
      const absl::StatusOr<Terminal> b = Find(1, kind, name);
      if (b.ok() && (anywhere || std::ranges::count(listed, b->tensor, &Terminal::tensor) > 0))
        return *b;
    }
    return std::nullopt;
  }

  // By the caller's pairs, by name, by the matching, or by being the only ones left.
  absl::StatusOr<std::vector<Both<Terminal>>> Pair(const Terminals& from_a, Kind kind) const {
    std::vector<Both<Terminal>> pairs;
    for (const Terminal& a : from_a) pairs.emplace_back()[0] = a;
    Terminals left = Listed(1, kind);
    const auto take = [&](Both<Terminal>& pair, const std::optional<Terminal>& b) {
      if (!b || !pair[1].tensor.empty() || std::ranges::any_of(pairs, [&](const auto& other) {
            return other[1].tensor == b->tensor && other[0].tensor != pair[0].tensor;
          }))
        return;
      pair[1] = *b;
      std::erase_if(left, [&](const Terminal& each) { return each.tensor == b->tensor; });
    };
    for (const auto& [in_a, in_b] : options_.pairs) {
      for (Both<Terminal>& pair : pairs) {
        if (in_a != pair[0].name && WithPort(in_a) != pair[0].tensor) continue;
        GRAPHKIT_ASSIGN_OR_RETURN(const Terminal b, Find(1, kind, in_b));
        take(pair, b);
      }
    }
    const Terminals listed = Listed(0, kind);
    for (Both<Terminal>& pair : pairs)
      take(pair, Partner(pair[0], kind,
                         std::ranges::count(listed, pair[0].tensor, &Terminal::tensor) == 0));
    const auto is_single = [](const Both<Terminal>& pair) { return pair[1].tensor.empty(); };
    if (left.size() == 1 && std::ranges::count_if(pairs, is_single) == 1 &&
        pairs.size() >= listed.size())
      take(*std::ranges::find_if(pairs, is_single), Terminal(left[0]));
    for (Both<Terminal>& pair : pairs) {
      if (is_single(pair) && kind == &Signature::outputs) take(pair, Partner(pair[0], kind, true));
    }
    for (const Terminal& b : left) pairs.emplace_back()[1] = b;
    return pairs;
  }

  absl::Status ChooseOutputs() {
    for (const auto& [in_a, in_b] : options_.pairs) {
      if (!Find(0, &Signature::inputs, in_a).ok())
        GRAPHKIT_RETURN_IF_ERROR(Find(0, &Signature::outputs, in_a).status());
    }
    Terminals wanted = options_.outputs.empty() ? Listed(0, &Signature::outputs) : Terminals();
    for (const std::string& name : options_.outputs) {
      GRAPHKIT_ASSIGN_OR_RETURN(wanted.emplace_back(), Find(0, &Signature::outputs, name),
                                "output ", Quote(name));
    }
    GRAPHKIT_ASSIGN_OR_RETURN(const auto pairs, Pair(wanted, &Signature::outputs));
    for (const auto& [a, b] : pairs) {
      if (!a.tensor.empty() && !b.tensor.empty()) {
        experiment_.outputs.push_back({a, b});
      } else if (options_.outputs.empty()) {
        warnings_.push_back(Cat("only ", b.tensor.empty() ? "A" : "B", " has the output ",
                                Quote(a.name + b.name), ", so it is not compared"));
      } else {
        GRAPHKIT_REQUIRE(a.tensor.empty(), "output ", Quote(a.name), " has no evident partner in ",
                         models_[1].name(), "; name one with --map");
      }
    }
    GRAPHKIT_REQUIRE(!experiment_.outputs.empty(), models_[0].name(), " and ", models_[1].name(),
                     " have no evident output in common; name one with --output and --map");
    return absl::OkStatus();
  }

  static bool Names(const std::string& name, const Terminal& terminal) {
    return name == terminal.name || WithPort(name) == terminal.tensor;
  }

  // Null if `name` is that of no input.
  Stimulus* InputNamed(const std::string& name) {
    for (const int side : {0, 1}) {
      for (Stimulus& input : experiment_.inputs) {
        if (Names(name, input.terminals[side])) return &input;
      }
    }
    return nullptr;
  }

  absl::Status ChooseInputs() {
    Terminals fed = Listed(0, &Signature::inputs);
    const Terminals of_b = Listed(1, &Signature::inputs);
    for (const auto& [name, value] : options_.inputs) {
      const auto is_named = [&name = name](const Terminal& terminal) {
        return Names(name, terminal);
      };
      if (std::ranges::any_of(fed, is_named) || std::ranges::any_of(of_b, is_named)) continue;
      GRAPHKIT_ASSIGN_OR_RETURN(fed.emplace_back(), Find(0, &Signature::inputs, name), "input ",
                                Quote(name));
    }
    GRAPHKIT_ASSIGN_OR_RETURN(const auto pairs, Pair(fed, &Signature::inputs));
    for (const Both<Terminal>& pair : pairs)
      experiment_.inputs.push_back({.terminals = pair, .range = {0, INFINITY}});
    for (const auto& [name, value] : options_.inputs) {
      GRAPHKIT_REQUIRE(value.has_data(), "input ", Quote(name), " has no value");
      GRAPHKIT_ASSIGN_OR_RETURN(InputNamed(name)->given, value.To(nullptr));
    }
    for (const int side : {0, 1}) GRAPHKIT_RETURN_IF_ERROR(StudyUses(side), models_[side].name());
    for (Stimulus& input : experiment_.inputs) Complete(input);
    for (const auto& [name, shape] : options_.shapes) {
      GRAPHKIT_REQUIRE(InputNamed(name) != nullptr, "there is no input ", Quote(name),
                       " to give a shape");
      InputNamed(name)->spec.shape = shape;
    }
    for (const auto& [name, range] : options_.ranges) {
      GRAPHKIT_REQUIRE(InputNamed(name) != nullptr, "there is no input ", Quote(name),
                       " to give a range");
      GRAPHKIT_REQUIRE(range.first <= range.second && std::isfinite(range.second - range.first),
                       "the range of ", Quote(name), " is empty or endless");
      InputNamed(name)->range = range;
    }
    std::erase_if(experiment_.inputs, [](const Stimulus& input) {
      return input.terminals[0].tensor.empty() && input.terminals[1].tensor.empty();
    });
    return absl::OkStatus();
  }

  // Forgets the inputs that the outputs do not need, and notes the tables that the others index.
  absl::Status StudyUses(int side) {
    Request request = {.fetches = experiment_.Fetches(side)};
    for (const Stimulus& input : experiment_.inputs) {
      const std::string& tensor = input.terminals[side].tensor;
      if (!tensor.empty() && std::ranges::count(request.feeds, tensor) == 0)
        request.feeds.push_back(tensor);
    }
    GRAPHKIT_ASSIGN_OR_RETURN(const Program program, Prune(*metas_[side], request));
    for (Stimulus& input : experiment_.inputs) {
      const auto feed = std::ranges::find(request.feeds, input.terminals[side].tensor);
      if (feed == request.feeds.end()) continue;
      const NodeId id = program.feeds[feed - request.feeds.begin()].node;
      if (std::ranges::count(program.order, id) == 0) input.terminals[side].tensor.clear();
      if (const std::optional<int64_t> limit = IndexLimit(program, id))
        input.range.second = std::min(input.range.second, static_cast<double>(*limit));
    }
    return absl::OkStatus();
  }

  void Complete(Stimulus& input) {
    const auto& [a, b] = input.terminals;
    if (a.tensor.empty() != b.tensor.empty())
      warnings_.push_back(Cat("only ", b.tensor.empty() ? "A" : "B", " uses the input ",
                              Quote(b.tensor.empty() ? a.name : b.name)));
    input.spec =
        a.name.empty()
            ? b.spec
            : Spec{a.spec.dtype, MergeShapes(a.spec.shape, b.spec.shape).value_or(a.spec.shape)};
    Dims dims = input.spec.shape.dims();
    std::ranges::replace(dims, Shape::kUnknownDim, 1);
    if (input.spec.shape.has_rank()) input.spec.shape = dims;
    if (std::isinf(input.range.second))
      input.range = IsInteger(input.spec.dtype) ? std::pair(0, 2) : std::pair(-1, 1);
  }

  const Both<Model>& models_;
  const RunDiffOptions& options_;
  std::vector<std::string>& warnings_;
  const std::map<std::string, std::string> partners_;
  Both<const MetaGraph*> metas_{};
  Both<Signature> interfaces_;
  Experiment experiment_;
};

absl::StatusOr<Tensor> Adapted(const Tensor& value, const Spec& wanted) {
  const std::vector<Arrangement> fitting = ArrangementsBetween(value.shape(), wanted.shape);
  const Arrangement arrangement = fitting.empty() ? Arrangement::kSame : fitting[0];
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

absl::StatusOr<Experiment> Experiment::Make(const Both<Model>& models, const Diff& diff,
                                            const RunDiffOptions& options,
                                            std::vector<std::string>& warnings) {
  return Designer(models, diff, options, warnings).Run();
}

bool Experiment::is_random() const {
  return std::ranges::any_of(inputs, [](const Stimulus& input) { return input.given.is_null(); });
}

std::vector<std::string> Experiment::Fetches(int side) const {
  std::vector<std::string> fetches;
  fetches.reserve(outputs.size());
  for (const Both<Terminal>& output : outputs) fetches.push_back(output[side].tensor);
  return fetches;
}

absl::StatusOr<std::vector<Tensor>> Experiment::Values(uint64_t seed, int trial) const {
  std::vector<Tensor> values;
  for (const auto& [terminals, given, spec, range] : inputs) {
    const uint64_t stream =
        seed + (uint64_t{1} << 32) * trial + (uint64_t{1} << 48) * values.size();
    values.push_back(given);
    if (!given.is_null()) continue;
    const std::string name = Quote(terminals[terminals[0].name.empty() ? 1 : 0].name);
    GRAPHKIT_REQUIRE(spec.dtype != DType::kString, "input ", name,
                     ": strings cannot be made up; give it with --input");
    GRAPHKIT_REQUIRE(spec.shape.has_rank(), "input ", name,
                     ": its shape is unknown; give it with --input or --shape");
    GRAPHKIT_ASSIGN_OR_RETURN(values.back(), RandomTensor(spec, stream, range.first, range.second),
                              "input ", name);
  }
  return values;
}

absl::StatusOr<Feeds> Experiment::FeedsOf(int side, const std::vector<Tensor>& values) const {
  Feeds feeds;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Terminal& terminal = inputs[i].terminals[side];
    if (terminal.tensor.empty()) continue;
    GRAPHKIT_ASSIGN_OR_RETURN(feeds[terminal.tensor], Adapted(values[i], terminal.spec), "input ",
                              Quote(terminal.name));
  }
  return feeds;
}

}  // namespace graphkit::divergence
