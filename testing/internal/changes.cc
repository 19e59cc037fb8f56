#include "graphkit/testing/internal/changes.h"

#include "absl/strings/str_join.h"
#include "graphkit/graph/diff/canon.h"

namespace graphkit::test {
namespace {

void AppendDifference(std::string* out, const Difference& d) {
  const auto& e = d.elements;
  *out += e ? Cat(d.what, ": ", e->count, " of ", e->total, ", worst ", FormatDims(e->worst.index),
                  ": ", e->worst.a, " -> ", e->worst.b)
            : Cat(d.what, ": ", d.a.value_or("none"), " -> ", d.b.value_or("none"));
}

}  // namespace

std::vector<std::string> Changes(const Model& a, const Model& b, const DiffOptions& options) {
  const Diff diff = Must(Compare(a, b, options));
  EXPECT_EQ(Must(Compare(b, a, options)).equal(), diff.equal());
  if (a.kind() == b.kind() && options.weight_rtol == 0 && options.weight_atol == 0) {
    EXPECT_EQ(Must(ModelHash(a, options)) == Must(ModelHash(b, options)), diff.equal());
    EXPECT_EQ(Must(CanonicalText(a, options)) == Must(CanonicalText(b, options)), diff.equal());
  }
  std::vector<std::string> lines;
  for (const Change& change : diff.changes) {
    if (change.type == Change::Type::kAdded) lines.push_back("+" + change.b);
    if (change.type == Change::Type::kRemoved) lines.push_back("-" + change.a);
    if (change.type == Change::Type::kChanged)
      lines.push_back(
          Cat("~", change.a, " ", absl::StrJoin(change.differences, "; ", AppendDifference)));
  }
  for (const Rename& rename : diff.renames) lines.push_back(Cat(rename.a, "=>", rename.b));
  return lines;
}

std::vector<std::string> Changes(const std::string& a, const std::string& b,
                                 const DiffOptions& options) {
  return Changes(ModelOf(a), ModelOf(b), options);
}

}  // namespace graphkit::test
