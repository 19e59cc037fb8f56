#include "graphkit/graph/divergence/align/recorded.h"

#include <set>

#include "graphkit/graph/divergence/measure.h"
#include "graphkit/kernels/base/throwing.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit::divergence {
namespace {

// An array that matches no tensor, and the one that is most like it.
struct Guess {
  Endpoint tensor;
  size_t array = 0;
  Fit fit;
};

class RecordingAligner {
 public:
  RecordingAligner(Replay& model, const std::vector<RecordedArray>& arrays, double allowance)
      : model_(model), arrays_(arrays), allowance_(allowance) {
    for (size_t i = 0; i < arrays.size(); ++i) {
      if (arrays[i].tensor.node != kNoNode) {
        named_.try_emplace(arrays[i].tensor, i);
      } else if (IsFloat(arrays[i].value.dtype()) || IsInteger(arrays[i].value.dtype())) {
        loose_.insert(i);
      }
    }
  }

  // Each round runs the model, as far as it agrees and on, and finds one more fault.
  std::vector<Tie> Run() && {
    constexpr int kMostRounds = 12;
    for (int round = 0, start = 0; true; ++round) {
      std::optional<Guess> fault = Sweep(start, /*is_last=*/round == kMostRounds);
      if (!fault) break;
      fault = FirstThatHeals(*fault).value_or(*fault);
      Add(*fault);
      start = model_.place(fault->tensor.node);
    }
    std::vector<Tie> ties;
    ties.reserve(ties_.size());
    for (auto& [tensor, tie] : ties_) ties.push_back(std::move(tie));
    std::ranges::stable_sort(ties, {},
                             [&](const Tie& tie) { return model_.place(tie.tensor.node); });
    return ties;
  }

 private:
  // Integers are read as the model's tensor is, if they have its dtype. Null if they cannot be.
  Tensor RealOf(size_t array, Endpoint tensor) {
    const Tensor& value = arrays_[array].value;
    if (IsFloat(value.dtype())) return Take(Cast(value, DType::kFloat32));
    if (!IsInteger(value.dtype()) && value.dtype() != DType::kBool) return {};
    const Quantizer* quantizer = model_.QuantizerOf(tensor);
    if (quantizer != nullptr && quantizer->dtype == value.dtype())
      return Take(quantizer->Decode(value));
    return IsFloat(model_.Value(tensor).dtype()) ? Tensor() : Take(Cast(value, DType::kFloat32));
  }

  double AllowanceAt(Endpoint tensor, const Sketch& sketch) const {
    const Quantizer* quantizer = model_.QuantizerOf(tensor);
    return std::max(allowance_,
                    quantizer != nullptr && sketch.rms > 0 ? quantizer->scale / sketch.rms : 0);
  }

  // The arrays that are left for a tensor, each in its best reordering.
  std::vector<Guess> GuessesFor(Endpoint tensor, const Tensor& real) {
    std::vector<Guess> guesses;
    for (const size_t array : named_.contains(tensor) ? std::set{named_[tensor]} : loose_) {
      const Tensor other = arrays_[array].value.size() == real.size() && real.size() > 0
                               ? RealOf(array, tensor)
                               : Tensor();
      if (other.is_null()) continue;
      const std::vector<Fit> fits = SampledFits(other, real);
      const Fit& best = *std::ranges::min_element(fits, {}, &Fit::error);
      guesses.push_back({tensor, array, best.error < 0.7 * fits[0].error ? best : fits[0]});
    }
    std::ranges::stable_sort(guesses, {}, [](const Guess& guess) { return guess.fit.error; });
    return guesses;
  }

  bool Matches(const Guess& guess, const Tensor& real) {
    const Sketch sketch = Sketch::Of(real);
    const double allowance = AllowanceAt(guess.tensor, sketch);
    return (named_.contains(guess.tensor) || IsTelling(sketch, allowance)) &&
           RelativeError(
               Reordered(RealOf(guess.array, guess.tensor), guess.fit.reordering, real.shape()),
               real) <= allowance;
  }

  // Ties all that matches from a place on. Gives the first array that is clearly meant for a tensor
  // and does not match it.
  std::optional<Guess> Sweep(int start, bool is_last) {
    constexpr double kAlike = 0.8;
    std::map<size_t, Guess> nearest;
    for (const NodeId id : absl::MakeConstSpan(model_.order()).subspan(start)) {
      for (const Endpoint tensor : model_.OutputsOf(id)) {
        const Tensor real = ties_.contains(tensor) ? Tensor() : model_.Real(tensor);
        const std::vector<Guess> guesses =
            real.is_null() ? std::vector<Guess>() : GuessesFor(tensor, real);
        if (!guesses.empty() && Matches(guesses[0], real)) {
          nearest.erase(guesses[0].array);
          Add(guesses[0]);
        } else if (named_.contains(tensor) && !ties_.contains(tensor)) {
          // With arrays of other names left, one of those may show the fault sooner.
          if (guesses.empty() || loose_.empty() || is_last) {
            guesses.empty() ? AddIncomparable(tensor) : Add(guesses[0]);
          } else {
            nearest[guesses[0].array] = guesses[0];
          }
        } else {
          for (const Guess& guess : guesses) {
            if (guess.fit.correlation > kAlike &&
                (!nearest.contains(guess.array) ||
                 guess.fit.error < 0.99 * nearest[guess.array].fit.error))
              nearest[guess.array] = guess;
          }
        }
      }
    }
    // One that the later tensors agree without is something that the model does not compute.
    std::set<NodeId> open;
    for (const auto& [array, guess] : nearest) {
      if (!named_.contains(guess.tensor)) continue;
      const std::vector<NodeId> nodes = StretchOf(guess.tensor).nodes;
      open.insert(nodes.begin(), nodes.end());
    }
    std::erase_if(nearest, [&](const auto& entry) {
      return !open.contains(entry.second.tensor.node) || ties_.contains(entry.second.tensor);
    });
    if (nearest.empty()) return std::nullopt;
    return std::ranges::min_element(
               nearest, {},
               [&](const auto& entry) { return model_.place(entry.second.tensor.node); })
        ->second;
  }

  Tie::Stretch StretchOf(Endpoint end) const {
    return StretchTo(model_, end, [&](Endpoint each) { return ties_.contains(each); });
  }

  // A bad fault leaves its array unlike the right tensor. But with that array in its place, the
  // next one matches.
  std::optional<Guess> FirstThatHeals(const Guess& later) {
    constexpr size_t kMostTensors = 12;
    constexpr size_t kMostArrays = 6;
    const std::vector<NodeId> nodes = StretchOf(later.tensor).nodes;
    for (const NodeId id : absl::MakeSpan(nodes).subspan(0, kMostTensors)) {
      const Endpoint tensor = {.node = id};
      const Tensor real = model_.Real(tensor);
      if (real.is_null() || named_.contains(tensor) || ties_.contains(tensor)) continue;
      const std::vector<Guess> guesses = GuessesFor(tensor, real);
      for (const Guess& guess : absl::MakeSpan(guesses).subspan(0, kMostArrays)) {
        Tensor stored = model_.Stored(
            tensor, Reordered(RealOf(guess.array, tensor), guess.fit.reordering, real.shape()),
            model_.Value(tensor).dtype());
        model_.Replace(tensor, [stored] { return stored; });
        const bool heals = Attempt([&] { return LaterOneMatches(guess); }).value_or(false);
        model_.Replace(tensor, nullptr);
        if (heals) return guess;
      }
    }
    return std::nullopt;
  }

  bool LaterOneMatches(const Guess& tried) {
    constexpr int kMostLayers = 4;
    std::set<NodeId> following = {tried.tensor.node};
    int layers = 0;
    for (const NodeId id :
         absl::MakeConstSpan(model_.order()).subspan(model_.place(tried.tensor.node) + 1)) {
      if (std::ranges::none_of(model_.SourcesOf(id),
                               [&](Endpoint source) { return following.contains(source.node); }))
        continue;
      following.insert(id);
      layers += model_.IsLayer(id);
      if (layers > kMostLayers) break;
      const Endpoint tensor = {.node = id};
      const Tensor real = ties_.contains(tensor) || (layers == 0 && !named_.contains(tensor))
                              ? Tensor()
                              : model_.Real(tensor);
      const std::vector<Guess> guesses =
          real.is_null() ? std::vector<Guess>() : GuessesFor(tensor, real);
      if (!guesses.empty() && guesses[0].array != tried.array && Matches(guesses[0], real))
        return true;
    }
    return false;
  }

  void Add(const Guess& guess) {
    const Endpoint tensor = guess.tensor;
    const Tensor real = model_.Real(tensor);
    const auto make = [value = arrays_[guess.array].value, quantizer = model_.QuantizerOf(tensor)] {
      return Take(quantizer != nullptr && quantizer->dtype == value.dtype()
                      ? quantizer->Decode(value)
                      : Cast(value, DType::kFloat32));
    };
    Tie tie = {.tensor = tensor,
               .partner_name = arrays_[guess.array].name,
               .reference = make,
               .reordering = guess.fit.reordering,
               .shape = real.shape(),
               .allowance = AllowanceAt(tensor, Sketch::Of(real))};
    MeasureTie(model_, tie);
    tie.is_fault = tie.error > tie.allowance;
    if (tie.is_fault) tie.stretch = StretchOf(tensor);
    Correct(model_, tie);
    ties_.emplace(tensor, std::move(tie));
    loose_.erase(guess.array);
  }

  void AddIncomparable(Endpoint tensor) {
    const RecordedArray& array = arrays_[named_[tensor]];
    const Tensor value = model_.Value(tensor);
    Tie tie = {.tensor = tensor,
               .partner_name = array.name,
               .error = INFINITY,
               .stretch = StretchOf(tensor)};
    if (SizeOf(value.dtype()) > 0)
      tie.own = Take(MeasureOutputs(value, array.value, {.rtol = allowance_})).discrepancy;
    tie.is_fault = !tie.own.agrees();
    ties_.emplace(tensor, std::move(tie));
  }

  Replay& model_;
  const std::vector<RecordedArray>& arrays_;
  const double allowance_;
  std::map<Endpoint, size_t> named_;
  std::set<size_t> loose_;  // The arrays that have no tensor yet.
  std::map<Endpoint, Tie> ties_;
};

}  // namespace

std::vector<Tie> AlignWithRecording(Replay& model, const std::vector<RecordedArray>& arrays,
                                    double allowance) {
  return RecordingAligner(model, arrays, allowance).Run();
}

}  // namespace graphkit::divergence
