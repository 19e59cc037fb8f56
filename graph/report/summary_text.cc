#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "graphkit/graph/report/text.h"

namespace graphkit {
namespace {

using Rows = std::vector<std::pair<std::string, std::string>>;

// Two columns under a heading.
std::string Table(absl::string_view heading, const Rows& rows, size_t limit = 20) {
  if (rows.empty()) return "";
  const size_t shown = std::min(rows.size(), limit);
  size_t width = 0;
  for (size_t i = 0; i < shown; ++i) width = std::max(width, rows[i].first.size());
  std::string text = Cat("\n", heading, "\n");
  for (size_t i = 0; i < shown; ++i) {
    const auto& [left, right] = rows[i];
    text += Cat("  ", left, right.empty() ? "" : std::string(width + 2 - left.size(), ' '), right,
                "\n");
  }
  if (shown < rows.size())
    text +=
        Cat("  ... and ", FormatCount(std::ssize(rows) - static_cast<int64_t>(shown)), " more\n");
  return text;
}

std::string Size(const Summary::Tensors& tensors, absl::string_view noun) {
  return Cat(Plural(tensors.count, noun), ": ", Plural(tensors.elements, "element"), ", ",
             FormatBytes(tensors.bytes));
}

std::string Tags(const std::vector<std::string>& tags) {
  return Printable(absl::StrJoin(tags, ","));
}

std::string Heading(const Summary& summary) {
  std::string text = Cat(summary.name, ": ", summary.format.kind);
  if (summary.format.kind == ModelKind::kCheckpoint) return text + "\n";
  if (IsTensorFlow(summary.format.kind)) text += Cat(", ", summary.format.encoding);
  for (const auto& [domain, version] : summary.opsets)
    text += Cat(", ", domain == "ai.onnx" ? "" : Printable(domain) + " ", "opset ", version);
  if (!summary.producer.empty()) text += Cat(", from ", Printable(summary.producer));
  if (!summary.tensorflow_version.empty())
    text += Cat(", from TensorFlow ", Printable(summary.tensorflow_version));
  if (!summary.tags.empty()) text += Cat(", tags ", Tags(summary.tags));
  for (const auto& tags : summary.other_tags) text += Cat("; also ", Tags(tags));
  return Cat(text, "\n  ", Plural(summary.nodes, "node"), ", ",
             Plural(summary.functions, "function"), "\n");
}

// What is served matters most, and so comes first.
std::string OpTable(const Summary& summary) {
  const bool has_both = summary.served_ops && *summary.served_ops != summary.all_ops;
  std::map<std::string, std::pair<int64_t, int64_t>> by_op;
  for (const auto& [op, count] : summary.all_ops) by_op[op].second = count;
  for (const auto& [op, count] : summary.served_ops.value_or(OpCounts())) by_op[op].first = count;
  std::vector<std::pair<std::string, std::pair<int64_t, int64_t>>> counts(by_op.begin(),
                                                                          by_op.end());
  std::ranges::stable_sort(counts, std::greater{}, [](const auto& entry) { return entry.second; });
  Rows rows;
  if (has_both) rows.emplace_back("", " served  in all");
  for (const auto& [op, count] : counts) {
    rows.emplace_back(Printable(op), has_both ? absl::StrFormat("%7s %7s", FormatCount(count.first),
                                                                FormatCount(count.second))
                                              : FormatCount(count.second));
  }
  return Table("Ops", rows, rows.size());
}

}  // namespace

std::string ToText(const Summary& summary) {
  std::string text = Heading(summary);
  if (summary.constants.count > 0) text += Cat("  ", Size(summary.constants, "constant"), "\n");
  if (summary.variables.count > 0) text += Cat("  ", Size(summary.variables, "variable"), "\n");

  bool has_signatures = false;
  for (const auto& [key, signature] : summary.signatures) {
    if (absl::StartsWith(key, "__")) continue;
    has_signatures = true;
    Rows rows;
    for (const auto* tensors : {&signature.inputs, &signature.outputs}) {
      for (const auto& [name, tensor] : *tensors) {
        rows.emplace_back(
            Cat(tensors == &signature.inputs ? "in  " : "out ", Printable(name)),
            Cat(tensor.spec, tensor.name == name ? "" : "  " + Printable(tensor.name)));
      }
    }
    text += Table(Cat("Signature ", Printable(key)), rows, rows.size());
  }
  if (!has_signatures) {
    Rows inputs;
    for (const NamedTensor& input : summary.inputs)
      inputs.emplace_back(Printable(input.name), ToString(input.spec));
    Rows outputs;
    for (const Summary::Output& output : summary.outputs)
      outputs.emplace_back(Printable(output.name),
                           Cat(output.spec ? Cat(*output.spec, "  ") : "", Printable(output.op)));
    text += Table("Inputs", inputs) + Table("Outputs", outputs);
  }
  if (summary.format.kind == ModelKind::kCheckpoint) {
    Rows variables;
    for (const auto& [key, spec] : summary.checkpoint)
      variables.emplace_back(Printable(key), ToString(spec));
    text += Table("Variables", variables, variables.size());
  }
  Rows metadata;
  for (const auto& [key, bytes] : summary.metadata)
    metadata.emplace_back(Printable(key), FormatBytes(bytes));
  return text + Table("Metadata", metadata) + OpTable(summary);
}

std::string ToText(const NodeSummary& node) {
  const auto names = [](const std::vector<std::string>& list) {
    Rows rows;
    for (const std::string& name : list) rows.emplace_back(Printable(name), "");
    return rows;
  };
  Rows outputs;
  for (const Spec& spec : node.outputs) outputs.emplace_back(ToString(spec), "");
  Rows attrs;
  for (const auto& [name, value] : node.attrs) attrs.emplace_back(Printable(name), value);
  return Cat(Printable(node.name), " (", Printable(node.op), ")", node.device.empty() ? "" : " on ",
             Printable(node.device), "\n", Table("Inputs", names(node.inputs), node.inputs.size()),
             Table("Outputs", outputs), Table("Attrs", attrs, attrs.size()),
             Table("Used by", names(node.consumers)));
}

}  // namespace graphkit
