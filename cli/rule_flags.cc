#include "graphkit/cli/rule_flags.h"

#include <algorithm>

namespace graphkit::cli {

void RuleFlags::Declare(Flags flags) {
  flags.Value("--ignore", ignore_, "Do not count these")
      .CommaSeparated()
      .OneOf({"names", "devices", "weights", "control-edges"});
  flags.Value("--ignore-attr", ignore_attrs_, "Do not count this attr").Named("NAME");
  flags.Value("--ignore-node", ignore_nodes_, "Leave out nodes whose name contains a match")
      .Named("REGEX");
  flags
      .Value("--ignore-variable", ignore_variables_,
             "Leave out variables whose name or key contains a match")
      .Named("REGEX");
  flags.Value("--keep", keep_, "Count these too")
      .CommaSeparated()
      .OneOf({"internal-attrs", "default-attrs", "versions", "temp-names", "table-names"});
  flags
      .Value("--only", only_,
             "Only what callers see, what the signatures compute, or the graph's own file")
      .OneOf({"signatures", "served", "graph"});
  flags.Value("--signature", signature_, "Only this signature, for --only served or --run")
      .Named("KEY");
}

absl::Status RuleFlags::Check(bool runs) const {
  GRAPHKIT_REQUIRE(signature_.empty() || runs || only_ == "served",
                   "--signature requires --run or --only served");
  return absl::OkStatus();
}

DiffOptions RuleFlags::ToOptions() const {
  const auto ignores = [&](const char* what) { return std::ranges::count(ignore_, what) > 0; };
  const auto keeps = [&](const char* what) { return std::ranges::count(keep_, what) > 0; };
  using enum DiffOptions::Scope;
  return {.ignore_names = ignores("names"),
          .ignore_devices = ignores("devices"),
          .ignore_weights = ignores("weights"),
          .ignore_control_edges = ignores("control-edges"),
          .ignore_attrs = ignore_attrs_,
          .ignore_nodes = ignore_nodes_,
          .keep_internal_attrs = keeps("internal-attrs"),
          .keep_default_attrs = keeps("default-attrs"),
          .keep_versions = keeps("versions"),
          .keep_temp_names = keeps("temp-names"),
          .keep_table_names = keeps("table-names"),
          .scope = only_ == "signatures" ? kSignatures
                   : only_ == "graph"    ? kGraphFile
                   : only_ == "served"   ? kServed
                                         : kEverything,
          .ignore_variables = ignore_variables_,
          .signature = signature_};
}

}  // namespace graphkit::cli
