#include "graphkit/graph/diff/canon.h"
#include "graphkit/graph/divergence/recording.h"
#include "graphkit/graph/report/html.h"
#include "graphkit/graph/report/json.h"
#include "graphkit/graph/report/markdown.h"
#include "graphkit/graph/report/text.h"
#include "graphkit/python/core/arrays.h"
#include "graphkit/python/core/bindings.h"

namespace graphkit::python {
namespace {

// A word of the options, and the switch that it turns on.
struct Switch {
  absl::string_view word;
  bool DiffOptions::* field;
};

void ReadWords(const nb::dict& options, const char* name, std::initializer_list<Switch> switches,
               DiffOptions& rules) {
  std::vector<std::string> words;
  Read(options, name, words);
  for (const std::string& word : words) {
    const auto* found = std::ranges::find(switches, word, &Switch::word);
    std::string known;
    for (const Switch& each : switches) known += Cat(known.empty() ? "" : ", ", each.word);
    if (found == switches.end())
      OrRaise(Invalid(name, " takes ", known, ", and not ", Quote(word)));
    rules.*found->field = true;
  }
}

DiffOptions::Scope ScopeOf(const std::string& only) {
  using enum DiffOptions::Scope;
  if (only == "graph") return kGraphFile;
  if (only == "served") return kServed;
  if (only == "signatures") return kSignatures;
  if (!only.empty())
    OrRaise(Invalid("only takes graph, served or signatures, and not ", Quote(only)));
  return kEverything;
}

DiffOptions RulesOf(const nb::dict& options) {
  DiffOptions rules;
  ReadWords(options, "ignore",
            {{"names", &DiffOptions::ignore_names},
             {"devices", &DiffOptions::ignore_devices},
             {"weights", &DiffOptions::ignore_weights},
             {"control-edges", &DiffOptions::ignore_control_edges}},
            rules);
  ReadWords(options, "keep",
            {{"internal-attrs", &DiffOptions::keep_internal_attrs},
             {"default-attrs", &DiffOptions::keep_default_attrs},
             {"versions", &DiffOptions::keep_versions},
             {"temp-names", &DiffOptions::keep_temp_names},
             {"table-names", &DiffOptions::keep_table_names}},
            rules);
  std::string only;
  Read(options, "only", only);
  rules.scope = ScopeOf(only);
  Read(options, "ignore_attrs", rules.ignore_attrs);
  Read(options, "ignore_nodes", rules.ignore_nodes);
  Read(options, "ignore_variables", rules.ignore_variables);
  Read(options, "signature", rules.signature);
  Read(options, "weight_rtol", rules.weight_rtol);
  Read(options, "weight_atol", rules.weight_atol);
  Read(options, "like_tensorflow", rules.like_tensorflow);
  Read(options, "search_budget", rules.search_budget);
  return rules;
}

RunDiffOptions RunOptionsOf(const nb::dict& options, Lender& lender) {
  RunDiffOptions run = {.structure = RulesOf(options), .allow_no_verdict = true};
  run.signature = run.structure.signature;
  Read(options, "outputs", run.outputs);
  Read(options, "pairs", run.pairs);
  Read(options, "ranges", run.ranges);
  Read(options, "seed", run.seed);
  Read(options, "trials", run.trials);
  Read(options, "repro", run.repro);
  Read(options, "rtol", run.rtol);
  Read(options, "atol", run.atol);
  run.keep_tolerances = options.contains("rtol") || options.contains("atol");
  run.allow_rounding_in_wide_ranges = !run.keep_tolerances;
  for (const auto& [name, field] : {std::pair{"min_cosine", &Gate::min_cosine},
                                    {"min_snr", &Gate::min_snr},
                                    {"min_top1", &Gate::min_top1}}) {
    std::map<std::string, double> limits;
    Read(options, name, limits);
    for (const auto& [output, least] : limits) run.gates[output].*field = least;
  }
  std::map<std::string, std::vector<int64_t>> shapes;
  Read(options, "shapes", shapes);
  for (const auto& [name, sizes] : shapes) {
    run.shapes[name] = Dims(sizes.begin(), sizes.end());
    OrRaise(WithContext(run.shapes[name].Validate(), Cat("the shape of ", Quote(name))));
  }
  nb::dict inputs;
  Read(options, "inputs", inputs);
  run.inputs = lender.Lend(inputs);
  for (const auto& [name, field] : {std::pair{"a_with", &run.a}, {"b_with", &run.b}}) {
    nb::dict settings;
    Read(options, name, settings);
    *field = SessionOptionsOf(settings);
  }
  std::optional<double> timeout;
  Read(options, "timeout", timeout);
  run.deadline = DeadlineAfter(timeout);
  return run;
}

// `samples` gives a name and a dict of arrays each time, and None at the end.
std::optional<DataSample> NextSample(nb::handle samples) {
  const nb::object next = CallUsersCode(samples);
  if (next.is_none()) return std::nullopt;
  Lender lender;
  DataSample sample = {BytesOf(next[0]), lender.Lend(nb::cast<nb::dict>(next[1]))};
  for (auto& [name, value] : sample.inputs) value = OrRaise(value.Owned());
  return sample;
}

Diff CompareByRunning(const Model& a, const Model& b, const nb::dict& options, nb::handle samples) {
  Lender lender;
  RunDiffOptions run = RunOptionsOf(options, lender);
  std::exception_ptr failure;  // Of the samples, which must not unwind the library.
  if (!samples.is_none()) {
    run.data = [&]() -> absl::StatusOr<std::optional<DataSample>> {
      const nb::gil_scoped_acquire held;
      try {
        return NextSample(samples);
      } catch (const std::exception&) {
        failure = std::current_exception();
        return absl::CancelledError("the data raised an exception");
      }
    };
  }
  return Run([&](Cancel cancel) {
    run.cancel = cancel;
    absl::StatusOr<Diff> diff = CompareRuns(a, b, run);
    if (failure) std::rethrow_exception(failure);
    return diff;
  });
}

Diff CompareWithArrays(const Model& model, const nb::str& name, const nb::dict& arrays,
                       const nb::dict& options) {
  Lender lender;
  RunDiffOptions run = RunOptionsOf(options, lender);
  const Recording recording = {BytesOf(name), lender.Lend(arrays)};
  return Run([&](Cancel cancel) {
    run.cancel = cancel;
    return CompareWithRecording(model, recording, run);
  });
}

}  // namespace

void BindComparing(nb::module_& module) {
  nb::class_<Diff>(module, "Diff")
      .def("equal", &Diff::equal)
      .def("text", [](const Diff& diff, bool all,
                      bool color) { return TextOf(ToText(diff, {.all = all, .color = color})); })
      .def("markdown", [](const Diff& diff) { return TextOf(ToMarkdown(diff)); })
      .def("json", [](const Diff& diff) { return TextOf(ToJson(diff)); })
      .def("html", [](const Diff& diff, const Model& a, const Model& b) {
        return TextOf(Run([&](Cancel /*cancel*/) { return ToHtml(diff, a, b); }));
      });
  module.def("compare", [](const Model& a, const Model& b, const nb::dict& options) {
    DiffOptions rules = RulesOf(options);
    rules.list_pairs = true;
    return Run([&](Cancel /*cancel*/) { return Compare(a, b, rules); });
  });
  module.def("compare_runs", CompareByRunning, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("compare_with_recording", CompareWithArrays);
  module.def("model_hash", [](const Model& model, const nb::dict& options) {
    return Run(
        [&, rules = RulesOf(options)](Cancel /*cancel*/) { return ModelHash(model, rules); });
  });
}

}  // namespace graphkit::python
