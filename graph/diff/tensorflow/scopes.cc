#include "graphkit/graph/diff/tensorflow/scopes.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "graphkit/graph/formats/tensorflow/op_signatures.h"
#include "graphkit/graph/formats/tensorflow/saver.h"
#include "re2/re2.h"

namespace graphkit::diff {
namespace {

// The scopes that a Python function opens for its own nodes.
bool IsScopeOfOp(absl::string_view scope) {
  constexpr auto kScopes = std::to_array<absl::string_view>(
      {"Gelu", "TensorArrayUnstack", "TensorArrayV2Stack", "Tensordot", "batchnorm",
       "clip_by_value", "cond", "dropout", "einsum", "embedding_lookup", "moments", "ones",
       "ones_like", "stateless_dropout", "while", "zeros", "zeros_like"});
  // With a number, "dropout" is the name of a layer.
  return !absl::StartsWith(scope, "dropout_") &&
         std::ranges::count(kScopes, scope.substr(0, scope.find_last_not_of("_0123456789") + 1)) >
             0;
}

// A rewrite puts new nodes under the name of the one that they replace. "Conv" is a usual name for
// a layer.
bool IsNameOfOp(absl::string_view scope) {
  return !scope.empty() && absl::ascii_isupper(scope[0]) && scope != "Conv" &&
         FindBuiltinSignature(scope) != nullptr;
}

}  // namespace

std::string LayerScope(absl::string_view node) {
  const std::string name = WithoutCalls(node);
  std::vector<absl::string_view> scopes = absl::StrSplit(name, '/');
  const bool is_identity = scopes.back() == "Identity";
  scopes.pop_back();
  size_t end = 0;
  for (; end < scopes.size(); ++end) {
    const bool is_last = end + 1 == scopes.size();
    // A layer can have the name of the function that it calls, as in "dropout/dropout/Mul". When it
    // does nothing, it has only an Identity.
    const bool is_layer = is_last ? is_identity : absl::EndsWith(scopes[end + 1], scopes[end]);
    const bool is_outer_flow =
        end == 0 && !is_last &&
        (absl::StartsWith(scopes[0], "while") || absl::StartsWith(scopes[0], "cond"));
    if (!is_layer && !is_outer_flow &&
        (IsScopeOfOp(scopes[end]) || (is_last && IsNameOfOp(scopes[end]))))
      break;
  }
  return absl::StrJoin(absl::MakeSpan(scopes).first(end), "/");
}

std::string KerasLayerOf(absl::string_view function) {
  if (absl::StrContains(function, "_internal_grad_fn")) return "gradient";
  const size_t end = function.rfind("_layer_call_");
  return end != absl::string_view::npos
             ? std::string(absl::StripPrefix(function.substr(0, end), "__inference_"))
             : "";
}

internal::Subject SubjectOfVariable(absl::string_view key, absl::string_view name) {
  using enum internal::Subject;
  static const auto& patterns = *new std::array<std::pair<internal::Subject, const RE2*>, 4>{{
      {kRandomState, new RE2(R"((^|/)(seed_generator_state|_state_var|StateVar)(_\d+)?($|/))")},
      {kCounter,
       new RE2(R"((^|/)(global_step|save_counter|_?iterations?|iter|_train_counter)($|/))")},
      {kOptimizerState, new RE2(R"((^|/)(\.OPTIMIZER_SLOT|optimizer)/|(^|/)beta[12]_power$|)"
                                R"(/(Adam|Adadelta|Adagrad|Ftrl|Momentum|RMSProp)(_\d)?$)")},
      {kMetric, new RE2(R"((^|/)keras_api/metrics/)")},
  }};
  for (const auto& [subject, pattern] : patterns) {
    if (RE2::PartialMatch(std::string(key), *pattern) ||
        RE2::PartialMatch(std::string(name), *pattern))
      return subject;
  }
  return kWeight;
}

}  // namespace graphkit::diff
