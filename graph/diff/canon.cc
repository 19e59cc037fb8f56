#include "graphkit/graph/diff/canon.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/ascii.h"
#include "graphkit/graph/diff/dialects.h"
#include "graphkit/graph/diff/match/comparison.h"
#include "graphkit/graph/diff/match/partition.h"
#include "graphkit/graph/diff/normalize/normalize.h"
#include "graphkit/graph/diff/normalize/values.h"

namespace graphkit {
namespace diff {
namespace {

constexpr std::array kKindWords = {"node",     "external", "function",  "parameter",
                                   "variable", "object",   "signature", "asset",
                                   "metadata", "waits",    "item"};

// Plain names stay bare. The characters that this format itself uses are not plain.
std::string Word(absl::string_view name) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) ||
           absl::string_view("_/.-*[]").find(c) != absl::string_view::npos;
  };
  return !name.empty() && std::ranges::all_of(name, is_plain) ? std::string(name) : Quote(name);
}

// Prints one element for each cell of the refined partition. Where several cells have one name,
// they are numbered in the partition's order, which depends on nothing but the form's structure.
class Printer {
 public:
  using Formatter = absl::FunctionRef<std::string(const Property&)>;

  Printer(const NormalForm& form, const DiffOptions& options)
      : form_(form), options_(options), partition_({&form}) {
    partition_.Start([&](Side, ElementId id) {
      const Label& label = form.label(id);
      return Mix((options.ignore_weights ? label.structure : label.content).low,
                 options.ignore_names ? 0 : form.name_hash(id));
    });
    names_.resize(partition_.cell_count());
    order_.resize(partition_.cell_count());
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::sort(order_, {}, [&](int32_t cell) {
      return std::pair(Depth(First(cell)), partition_.rank(cell));
    });
    NameCells();
  }

  std::string Print(Formatter format) const {
    std::string text;
    for (const int32_t cell : order_) {
      const ElementId id = First(cell);
      const Label& label = form_.label(id);
      const size_t copies = partition_.members(kA, cell).size();
      text += Cat(kKindWords[static_cast<size_t>(label.kind)], " ", names_[cell],
                  label.kind == Kind::kNode || label.kind == Kind::kParameter
                      ? Cat(" = ", Word(label.op))
                      : "",
                  copies > 1 ? Cat(" x", copies) : "", "\n");
      std::vector<std::string> lines;
      for (const auto [other, role_id] : form_.sources(id)) {
        if (role_id == NormalForm::kMember) continue;
        const Role& role = form_.role(role_id);
        lines.push_back(Cat("  ", Printable(role.name), " <- ",
                            names_[partition_.cell_of(kA, other)], role.port.empty() ? "" : ":",
                            Printable(role.port), "\n"));
      }
      std::ranges::sort(lines);
      for (const std::string& line : lines) text += line;
      if (!options_.ignore_names && form_.TensorNames(id) != form_.element(id).name)
        text += Cat("  (tensors): ", Quote(form_.TensorNames(id)), "\n");
      for (const Property& property : label.properties) {
        if (property.counts())
          text += Cat("  ", Printable(property.name), ": ", format(property), "\n");
      }
    }
    return text;
  }

 private:
  ElementId First(int32_t cell) const { return partition_.members(kA, cell)[0]; }

  int Depth(ElementId id) const {
    int depth = 0;
    while ((id = form_.element(id).scope) != kNoElement) ++depth;
    return depth;
  }

  // Scopes come first, because a member's name includes its scope's.
  void NameCells() {
    for (auto level = order_.begin(); level != order_.end();) {
      const auto end = std::find_if(level, order_.end(), [&](int32_t cell) {
        return Depth(First(cell)) != Depth(First(*level));
      });
      std::for_each(level, end, [&](int32_t cell) { names_[cell] = BaseName(First(cell)); });
      const auto key = [&](int32_t cell) {
        return std::pair<Kind, absl::string_view>(form_.kind(First(cell)), names_[cell]);
      };
      std::ranges::stable_sort(level, end, std::less{}, key);
      while (level != end) {
        const auto same =
            std::find_if(level, end, [&](int32_t cell) { return key(cell) != key(*level); });
        for (auto cell = level; same - level > 1 && cell != same; ++cell)
          names_[*cell] += Cat("#", cell - level + 1);
        level = same;
      }
    }
    // Each function, with its members after it.
    std::ranges::stable_sort(order_, std::less{}, [&](int32_t cell) {
      return form_.kind(First(cell)) == Kind::kFunction ? absl::string_view(names_[cell])
                                                        : ScopeName(First(cell));
    });
  }

  absl::string_view ScopeName(ElementId id) const {
    const ElementId scope = form_.element(id).scope;
    return scope == kNoElement ? absl::string_view() : names_[partition_.cell_of(kA, scope)];
  }

  std::string BaseName(ElementId id) const {
    const Label& label = form_.label(id);
    const std::string name = Word(options_.ignore_names ? label.op : form_.element(id).name);
    return ScopeName(id).empty() ? name : Cat(ScopeName(id), "::", name);
  }

  const NormalForm& form_;
  const DiffOptions& options_;
  Partition partition_;
  std::vector<std::string> names_;  // By cell.
  std::vector<int32_t> order_;
};

std::string Readable(const NormalForm& form, const Property& property, bool with_weights) {
  constexpr int64_t kMostShown = 8;
  if (property.type != Property::Type::kTensor && property.type != Property::Type::kVariable)
    return FormatProperty(form, property);
  const absl::StatusOr<StoredTensor> value = form.ValueOf(property);
  if (!value.ok()) return FormatProperty(form, property);
  if (property.is_weight && !with_weights) return ToString(value->spec);
  const bool is_small = value->spec.shape.num_elements() <= kMostShown;
  if (is_small && value->spec.dtype != DType::kString && value->opaque.empty())
    return ToString(*value);
  const std::string statistics = is_small ? "" : Statistics(*value);
  return Cat(statistics.empty() ? ToString(*value) : Cat(value->spec, " ", statistics), " #",
             property.digest);
}

absl::StatusOr<std::unique_ptr<NormalForm>> NormalizeAlone(const Model& model,
                                                           const DiffOptions& options) {
  GRAPHKIT_REQUIRE(!options.like_tensorflow && options.weight_rtol == 0 && options.weight_atol == 0,
                   "tolerances and TensorFlow's rules have no canonical form");
  GRAPHKIT_REQUIRE(model.skipped_field().empty(), model.name(), ": ", model.skipped_field(),
                   "; the result would leave that field out");
  GRAPHKIT_ASSIGN_OR_RETURN(const Model view, ViewOf(model, options));
  return Normalize(view, NewDialect(view, options), options, Extent::kWhole);
}

}  // namespace
}  // namespace diff

absl::StatusOr<std::string> CanonicalText(const Model& model, const DiffOptions& options) {
  GRAPHKIT_ASSIGN_OR_RETURN(const auto form, diff::NormalizeAlone(model, options));
  return diff::Printer(*form, options).Print([&](const diff::Property& property) {
    return diff::Readable(*form, property, !options.ignore_weights);
  });
}

absl::StatusOr<std::string> ModelHash(const Model& model, const DiffOptions& options) {
  GRAPHKIT_ASSIGN_OR_RETURN(const auto form, diff::NormalizeAlone(model, options));
  const std::string text = diff::Printer(*form, options).Print([&](const diff::Property& property) {
    return ToString(options.ignore_weights ? property.shape_digest : property.digest);
  });
  return Cat("gk1:", diff::Digest::Of(text));
}

}  // namespace graphkit
