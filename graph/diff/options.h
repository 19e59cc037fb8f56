#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace graphkit {

// What counts as a difference. docs/comparing.md gives the default rules.
struct DiffOptions {
  // The names of nodes, functions and variables. The keys of signatures always count.
  bool ignore_names = false;
  bool ignore_devices = false;
  // The values of numeric variables, and of float constants with more than one element. Not of
  // tables, nor of bool and string variables.
  bool ignore_weights = false;
  bool ignore_control_edges = false;
  std::vector<std::string> ignore_attrs;
  // RE2 patterns. A node whose name contains a match is left out, and its users read its first
  // input and wait for what it waited for. Patterns that leave out every node are an error.
  std::vector<std::string> ignore_nodes;

  bool keep_internal_attrs = false;  // Those that begin with "_".
  bool keep_default_attrs = false;   // An absent attr then differs from one that holds the default.
  bool keep_versions = false;
  bool keep_temp_names = false;   // A saver's random "_temp_<hash>".
  bool keep_table_names = false;  // What the exporter made up in a table's shared_name.

  enum class Scope : uint8_t {
    kEverything,
    kGraphFile,   // Not the variables and assets, which are in other files.
    kSignatures,  // Their keys, dtypes and shapes.
    // What they compute: calls inlined, variables as values, no identities, and nothing that they
    // do not need.
    kServed,
  };
  Scope scope = Scope::kEverything;

  // Float weights a and b are equal if |a - b| <= weight_atol + weight_rtol * max(|a|, |b|).
  double weight_rtol = 0;
  double weight_atol = 0;

  // The rules of tf.test.assert_equal_graph_def, in place of the default ones.
  bool like_tensorflow = false;

  // How much backtracking may go into matching nodes that their surroundings do not tell apart,
  // counted in edges visited. Past it, a comparison that ignores names is undecided.
  int64_t search_budget = 100'000'000;

  // Fills in Diff::paired_nodes, which a picture needs.
  bool list_pairs = false;

  // RE2 patterns. A variable whose key or name contains a match is left out of its checkpoint.
  // Patterns that leave out every variable are an error.
  std::vector<std::string> ignore_variables;
  // With Scope::kServed, the one signature to compare. By default all of them.
  std::string signature;
};

}  // namespace graphkit
