#include "graphkit/graph/ops/parse/features.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "graphkit/graph/ops/core/bind.h"
#include "graphkit/graph/ops/core/rules.h"
#include "graphkit/graph/ops/registry.h"

namespace graphkit {
namespace {

using Layout = Feature::Layout;

// Reads the arguments whose names have one prefix.
class FeatureFinder {
 public:
  FeatureFinder(absl::string_view op, const ShapeContext& c, absl::string_view prefix)
      : signature_(*FindSignature(op)),
        c_(c),
        prefix_(prefix),
        is_list_(prefix == "feature_list_") {}

  absl::Status AppendTo(std::vector<Feature>& all) const {
    GRAPHKIT_RETURN_IF_ERROR(AppendSparse(all));
    GRAPHKIT_RETURN_IF_ERROR(AppendDense(all));
    return AppendRagged(all);
  }

 private:
  std::string Name(absl::string_view name) const { return absl::StrCat(prefix_, name); }

  TensorRefs Inputs(absl::string_view name) const {
    const auto [first, count] = InputsNamed(signature_, c_.attrs(), Name(name));
    return c_.inputs().subspan(first, count);
  }

  // From an attr, or from inputs. Nothing if they have no values yet.
  std::optional<std::vector<std::string>> Strings(absl::string_view name) const {
    if (const auto* listed = c_.attrs().Find<std::vector<std::string>>(Name(name))) return *listed;
    std::vector<std::string> all;
    for (const Tensor* input : Inputs(name)) {
      if (!input->has_data()) return std::nullopt;
      std::ranges::copy(input->data<std::string>(), std::back_inserter(all));
    }
    return all;
  }

  // Appends the features of one layout, and returns them.
  absl::StatusOr<absl::Span<Feature>> Append(Layout layout, absl::string_view keys_name,
                                             const std::string& types_name,
                                             std::vector<Feature>& all) const {
    const auto dtypes = c_.attrs().GetOr<std::vector<DType>>(types_name, {});
    auto keys = Strings(keys_name).value_or(std::vector<std::string>(dtypes.size()));
    GRAPHKIT_REQUIRE(keys.size() == dtypes.size(), "has ", keys.size(), " ", Name(keys_name),
                     " for ", dtypes.size(), " ", types_name);
    for (size_t i = 0; i < keys.size(); ++i)
      all.push_back(
          {.key = std::move(keys[i]), .dtype = dtypes[i], .layout = layout, .is_list = is_list_});
    return absl::MakeSpan(all).last(keys.size());
  }

  // An op may lack some kinds of output.
  absl::Status Connect(absl::Span<Feature> features, int Feature::* output, absl::string_view name,
                       bool is_optional = false) const {
    const auto [first, count] = OutputsNamed(signature_, c_.attrs(), Name(name));
    if (is_optional && first == 0) return absl::OkStatus();
    GRAPHKIT_REQUIRE(count == std::ssize(features), "has ", count, " ", Name(name), " for ",
                     Plural(std::ssize(features), "feature"));
    for (int i = 0; i < count; ++i) features[i].*output = first + i;
    return absl::OkStatus();
  }

  absl::Status AppendSparse(std::vector<Feature>& all) const {
    GRAPHKIT_ASSIGN_OR_RETURN(const auto features,
                              Append(Layout::kSparse, "sparse_keys", Name("sparse_types"), all));
    GRAPHKIT_RETURN_IF_ERROR(Connect(features, &Feature::indices, "sparse_indices"));
    GRAPHKIT_RETURN_IF_ERROR(Connect(features, &Feature::values, "sparse_values"));
    return Connect(features, &Feature::dense_shape, "sparse_shapes");
  }

  absl::Status AppendRagged(std::vector<Feature>& all) const {
    GRAPHKIT_ASSIGN_OR_RETURN(const auto features, Append(Layout::kRagged, "ragged_keys",
                                                          Name("ragged_value_types"), all));
    GRAPHKIT_RETURN_IF_ERROR(Connect(features, &Feature::values, "ragged_values"));
    GRAPHKIT_RETURN_IF_ERROR(Connect(features, &Feature::outer_splits,
                                     is_list_ ? "ragged_outer_splits" : "ragged_row_splits"));
    if (is_list_)
      GRAPHKIT_RETURN_IF_ERROR(Connect(features, &Feature::inner_splits, "ragged_inner_splits"));
    for (size_t i = 0; i < features.size(); ++i)
      features[i].splits_dtype = c_.attr<std::vector<DType>>(Name("ragged_split_types"))[i];
    return absl::OkStatus();
  }

  absl::Status AppendDense(std::vector<Feature>& all) const {
    GRAPHKIT_ASSIGN_OR_RETURN(
        const auto features, Append(Layout::kDense, "dense_keys",
                                    is_list_ ? Name("dense_types") : Cat("T", Name("dense")), all));
    GRAPHKIT_RETURN_IF_ERROR(Connect(features, &Feature::values, "dense_values"));
    GRAPHKIT_RETURN_IF_ERROR(
        Connect(features, &Feature::lengths, "dense_lengths", /*is_optional=*/true));
    const auto& shapes = c_.attr<std::vector<Shape>>(Name("dense_shapes"));
    GRAPHKIT_REQUIRE(shapes.size() == features.size(), "has ", shapes.size(), " ",
                     Name("dense_shapes"), " for ", Plural(std::ssize(features), "feature"));
    for (size_t i = 0; i < features.size(); ++i) {
      Feature& feature = features[i];
      feature.shape = shapes[i];
      GRAPHKIT_RETURN_IF_ERROR(feature.row_shape().Validate(), "feature ", Quote(feature.key));
    }
    return is_list_ ? FindRequiredLists(features) : FindFallbacks(features);
  }

  // A default without elements stands for none.
  absl::Status FindFallbacks(absl::Span<Feature> features) const {
    for (size_t i = 0; const Tensor* fallback : Inputs("dense_defaults")) {
      Feature& feature = features[i++];
      feature.fallback = fallback;
      if (!fallback->shape().IsKnown()) continue;
      feature.is_required = fallback->size() == 0;
      GRAPHKIT_REQUIRE(feature.is_padded()
                           ? fallback->size() == 1
                           : feature.is_required || fallback->shape() == feature.shape,
                       "feature ", Quote(feature.key), " of shape ", feature.shape,
                       " cannot have a default of shape ", fallback->shape());
    }
    return absl::OkStatus();
  }

  // The others are named, or marked by bools.
  absl::Status FindRequiredLists(absl::Span<Feature> features) const {
    constexpr absl::string_view kName = "dense_missing_assumed_empty";
    if (const TensorRefs marks = Inputs(kName);
        !marks.empty() && marks[0]->dtype() == DType::kBool) {
      if (!marks[0]->has_data()) return absl::OkStatus();
      GRAPHKIT_REQUIRE(marks[0]->size() == std::ssize(features), Name(kName),
                       " must have an element for each dense list");
      for (size_t i = 0; i < features.size(); ++i)
        features[i].is_required = !marks[0]->data<bool>()[i];
    } else if (const auto optional = Strings(kName)) {
      for (Feature& feature : features)
        feature.is_required = std::ranges::count(*optional, feature.key) == 0;
    }
    return absl::OkStatus();
  }

  const proto::OpDef& signature_;
  const ShapeContext& c_;
  absl::string_view prefix_;
  bool is_list_;
};

}  // namespace

Shape Feature::row_shape() const { return is_padded() ? SubShape(shape, 1) : shape; }

bool ParsesSequences(absl::string_view op) { return absl::StrContains(op, "Sequence"); }

absl::StatusOr<std::vector<Feature>> FeaturesOf(absl::string_view op, const ShapeContext& c) {
  std::vector<Feature> features;
  const bool has_lists = ParsesSequences(op);
  GRAPHKIT_RETURN_IF_ERROR(FeatureFinder(op, c, has_lists ? "context_" : "").AppendTo(features));
  if (has_lists) GRAPHKIT_RETURN_IF_ERROR(FeatureFinder(op, c, "feature_list_").AppendTo(features));
  return features;
}

}  // namespace graphkit
