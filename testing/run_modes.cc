#include "graphkit/testing/run_modes.h"

#include <algorithm>
#include <stdexcept>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/kernels/base/census.h"
#include "graphkit/kernels/device/device.h"
#include "graphkit/kernels/tensor/format.h"
#include "graphkit/testing/detail/tensor_comparison.h"
#include "graphkit/testing/evaluate.h"
#include "graphkit/testing/random.h"

namespace graphkit::test {
namespace {

using internal::Variant;

// Those of the running test, which the threads that it starts share.
const Variant* running = nullptr;

// Replaces each variant by one for each choice, whose name `apply` returns.
template <typename Choices, typename Apply>
void Multiply(std::vector<Variant>& variants, const Choices& choices, Apply apply) {
  if (choices.empty()) return;
  std::vector<Variant> product;
  for (const Variant& base : variants) {
    for (const auto& choice : choices) {
      Variant& variant = product.emplace_back(base);
      const std::string name = apply(variant, choice);
      variant.name += Cat(variant.name.empty() || name.empty() ? "" : "_", name);
    }
  }
  variants = std::move(product);
}

// Letters and digits only, since a filter gives most other characters a meaning.
std::string NameOf(const AttrData& value) {
  const std::string text = absl::StrReplaceAll(FormatAttr(EncodeAttr(value)),
                                               {{"-", "minus"}, {".", "p"}, {"?", "any"}});
  std::string spaced = text;
  std::ranges::replace_if(spaced, [](char c) { return !absl::ascii_isalnum(c); }, ' ');
  return absl::StrJoin(absl::StrSplit(spaced, ' ', absl::SkipEmpty()), "_");
}

std::vector<Mode> ModesOf(const TestOptions& options) {
  std::vector<Mode> modes = options.modes;
  if (modes.empty()) modes = {Mode::kEager, Mode::kGraph, Mode::kFunction};
  std::erase_if(modes, [&](Mode mode) {
    return options.only && (mode == Mode::kGraph) != (options.only == Api::kV1);
  });
  return modes;
}

absl::StatusOr<std::vector<Tensor>> RunIn(const Variant& variant,
                                          const std::function<Exprs()>& body) {
  const ModeScope scope(variant.settings);
  return EvaluateAll(body());
}

// Empty if there is no difference.
absl::StatusOr<std::string> Differences(const std::vector<Tensor>& actual,
                                        const std::vector<Tensor>& expected,
                                        const Tolerance& tolerance) {
  if (actual.size() != expected.size())
    return Cat("\nthere are ", actual.size(), " results, not ", expected.size());
  std::string text;
  for (size_t i = 0; i < actual.size(); ++i) {
    if (actual[i].is_null() && expected[i].is_null()) continue;
    GRAPHKIT_ASSIGN_OR_RETURN(const internal::Verdict verdict,
                              internal::CompareTensors(actual[i], expected[i], tolerance));
    if (!verdict.matches) text += Cat("\nresult ", i, " is ", actual[i], ", ", verdict.why);
  }
  return text;
}

}  // namespace

::testing::AssertionResult SameInAllModes(const std::function<Exprs()>& body,
                                          const TestOptions& options, const Tolerance& tolerance) {
  const std::vector<Variant> variants = internal::VariantsOf(options);
  if (variants.size() < 2 || !options.parameters.empty())
    return ::testing::AssertionFailure() << "it takes several modes, and no parameters";
  const uint64_t position = internal::RandomPosition();
  std::vector<Tensor> first;
  std::string report;
  for (const Variant& variant : variants) {
    internal::RandomPosition() = position;
    const absl::StatusOr<std::vector<Tensor>> results = RunIn(variant, body);
    if (results.ok() && &variant == variants.data()) first = *results;
    const absl::StatusOr<std::string> differences =
        results.ok() ? Differences(*results, first, tolerance) : results.status();
    if (!differences.ok())
      return ::testing::AssertionFailure()
             << variant.name << " fails: " << differences.status().message();
    if (!differences->empty())
      report += Cat("\n", variant.name, " differs from ", variants[0].name, ":", *differences);
  }
  return report.empty() ? ::testing::AssertionSuccess() : ::testing::AssertionFailure() << report;
}

namespace internal {

std::vector<Variant> VariantsOf(const TestOptions& options) {
  const RunSettings base = {
      .graph = {.infer_shapes = options.infer_shapes,
                .control_flow = options.only == Api::kV1 ? ControlFlow::kV1 : ControlFlow::kV2},
      .session = options.session,
      .expose_intermediates = options.expose_intermediates};
  std::vector<Variant> variants = {{.settings = base}};
  if (ModesOf(options).empty()) variants[0].name = "none";
  Multiply(variants, ModesOf(options),
           [](Variant& variant, Mode mode) { return ToString(variant.settings.mode = mode); });
  Multiply(variants, options.control_flow, [](Variant& variant, ControlFlow flow) {
    variant.settings.graph.control_flow = flow;
    return flow == ControlFlow::kV1 ? "v1" : "v2";
  });
  Multiply(variants, options.optimizer, [](Variant& variant, Optimizer optimizer) {
    SessionOptions& session = variant.settings.session;
    session.optimize = optimizer != Optimizer::kOff;
    session.fuse = optimizer == Optimizer::kOn;
    return session.fuse ? "optimized" : session.optimize ? "folded" : "unoptimized";
  });
  for (const Parameter& parameter : options.parameters) {
    Multiply(variants, parameter.values, [&](Variant& variant, const AttrData& value) {
      variant.parameters[parameter.name] = value;
      return Cat(parameter.name, "_", NameOf(value));
    });
  }
  std::map<std::string, int> seen;
  for (Variant& variant : variants) {
    if (const int count = ++seen[variant.name]; count > 1) variant.name += Cat("_", count);
    if (options.placement)
      variant.settings.session = Placed(variant.settings.session, *options.placement);
  }
  return variants;
}

TestOptions Combine(const TestOptions& fixture, TestOptions test) {
  const TestOptions unset;
  const auto inherit = [&](auto... fields) {
    ((test.*fields == unset.*fields ? void(test.*fields = fixture.*fields) : void()), ...);
  };
  inherit(&TestOptions::modes, &TestOptions::only, &TestOptions::control_flow,
          &TestOptions::optimizer, &TestOptions::infer_shapes, &TestOptions::expose_intermediates,
          &TestOptions::session, &TestOptions::placement, &TestOptions::check_leaks,
          &TestOptions::skip);
  for (const Parameter& parameter : fixture.parameters) {
    if (std::ranges::count(test.parameters, parameter.name, &Parameter::name) == 0)
      test.parameters.push_back(parameter);
  }
  return test;
}

bool MayRun(const TestOptions& options, const Variant& variant) {
  [&] {
    if (!options.skip.empty()) GTEST_SKIP() << options.skip;
    if (ModesOf(options).empty()) FAIL() << "`modes` and `only` leave no mode to run in";
    const absl::Status device = FindDevice(variant.settings.session.device).status();
    if (device.ok()) return;
    if (options.placement == Placement::kGpuOnly) GTEST_SKIP() << "skipped: " << device.message();
    FAIL() << "The test demands a device: " << device.message();
  }();
  return !::testing::Test::IsSkipped() && !::testing::Test::HasFatalFailure();
}

AttrData FindParameter(const std::string& name, absl::string_view kind) {
  if (running == nullptr || !running->parameters.contains(name))
    throw std::invalid_argument("the test has no parameter " + Quote(name));
  AttrData value = running->parameters.at(name);
  if (const auto* whole = std::get_if<int64_t>(&value); whole != nullptr && kind == "float")
    value = static_cast<float>(*whole);
  if (!value.Settle(kind))
    throw std::invalid_argument(
        Cat("parameter ", Quote(name), " is ", value.kind(), ", not ", kind));
  return value;
}

class Surroundings::State {
 public:
  State(const Variant& variant, bool check_leaks) {
    running = &variant;
    if (check_leaks) census_.emplace();
    mode_.emplace(variant.settings);
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    mode_.reset();
    running = nullptr;
    if (const auto leaks = census_ ? census_->Survivors() : std::vector<std::string>();
        !leaks.empty()) {
      ADD_FAILURE() << "The test leaves " << Plural(std::ssize(leaks), "object") << " alive:\n  "
                    << absl::StrJoin(leaks, "\n  ");
    }
  }

 private:
  std::optional<Census> census_;
  std::optional<ModeScope> mode_;
};

Surroundings::Surroundings(const Variant& variant, bool check_leaks)
    : graphkit_state_(std::make_unique<State>(variant, check_leaks)) {}

Surroundings::~Surroundings() = default;

}  // namespace internal
}  // namespace graphkit::test
