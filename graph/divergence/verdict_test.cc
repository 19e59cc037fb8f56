// What it takes for CompareRuns to say that two models agree, and what it says beside that.
#include "graphkit/graph/divergence/compare_runs.h"
#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/report/text.h"
#include "graphkit/proto/meta_graph.pb.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using enum DType;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

using Body = std::function<Expr(const Expr&)>;
// The outputs of each signature, all of which take one input.
using Signatures = std::map<std::string, std::map<std::string, Body>>;

Model Plain(const Body& body, const Spec& input = {kFloat32, {-1, 8}},
            const GraphOptions& options = {}) {
  GraphBuilder graph(options);
  const GraphScope scope(graph);
  Identity(body(Placeholder("x", input.dtype, input.shape))).Named("y");
  return Must(graph.ToModel(ModelKind::kGraphDef));
}

Model Signed(const Signatures& signatures) {
  GraphBuilder graph;
  const GraphScope scope(graph);
  for (const auto& [key, bodies] : signatures) {
    const NameScope name(key);
    const Expr x = Placeholder("x", key == "parse" ? kString : kFloat32, {-1, 8});
    std::map<std::string, Expr> outputs;
    for (const auto& [output, body] : bodies) outputs.emplace(output, body(x));
    graph.AddSignature(key, {{"x", x}}, outputs);
  }
  return Must(graph.ToModel());
}

Body Times(float factor) {
  return [factor](const Expr& x) { return x * factor; };
}

Diff Compared(const Model& a, const Model& b, RunDiffOptions options = {}) {
  options.allow_no_verdict = true;
  return Must(CompareRuns(a, b, options));
}

std::string Verdict(const Model& a, const Model& b, const RunDiffOptions& options = {}) {
  const RunDiff run = *Compared(a, b, options).run;
  return run.outputs_agree ? "agree" : run.outputs_differ() ? "differ" : "none";
}

std::vector<std::string> Names(const Diff& diff, const std::vector<size_t>& changes) {
  std::vector<std::string> names;
  names.reserve(changes.size());
  for (const size_t i : changes) names.push_back(diff.changes[i].a);
  return names;
}

TEST(Verdict, SizesAreAboveOneAndUnequal) {
  const Spec grid = {kFloat32, {-1, -1, -1}};
  const Model same = Plain(Times(1), grid);
  for (const int axis : {0, 1, 2})
    EXPECT_EQ(Verdict(same, Plain([&](auto& x) { return Reverse(x, Pack({axis})); }, grid)),
              "differ");
  EXPECT_THAT(ToText(Compared(same, same)),
              HasSubstr("3 trials from seed 0: x float32[2,5,7] [3,12,8] [4,37,26] in [-1, 1)"));
}

TEST(Verdict, SaysSoIfOnlyASizeOfOneRuns) {
  const Model model = Plain([](const Expr& x) {
    return Cond(Sum(x) < 100.0F, [&] { return Reshape(x, {8}); }, [&] { return Sum(x, 0); })[0];
  });
  const RunDiff run = *Compared(model, model).run;
  EXPECT_TRUE(run.outputs_agree);
  EXPECT_THAT(run.warnings, ElementsAre(HasSubstr("ran only with an unknown size at 1")));
}

TEST(Verdict, SaysSoIfBTakesFewerShapes) {
  EXPECT_THAT(Compared(Plain(Times(2)), Plain(Times(2), {kFloat32, {1, 8}})).run->warnings,
              ElementsAre(HasSubstr(R"(B takes input "x" only as [1,8])")));
}

TEST(Verdict, DoesNotRetreatToSizesThatBRuns) {
  const Diff diff = Compared(Plain([](auto& x) { return Reshape(x, {-1}); }),
                             Plain([](auto& x) { return Reshape(x, {8}); }));
  EXPECT_THAT(ToText(diff), AllOf(HasSubstr("There is no verdict"),
                                  HasSubstr("(A runs x float32[2,8] in [-1, 1))")));
}

TEST(Verdict, HarderTrialsFindWhatPlainInputsHide) {
  const Model relu = Plain([](auto& x) { return Relu(x); });
  const Model capped = Plain([](auto& x) { return Relu6(x); });
  EXPECT_THAT(ToText(Compared(relu, capped)),
              AllOf(HasSubstr("a harder trial does not: x float32[3,8] in [-8, 8)"),
                    HasSubstr("1. Relu / Relu6")));
  EXPECT_EQ(Verdict(relu, capped, {.ranges = {{"x", {-1, 1}}}}), "agree");
  EXPECT_EQ(
      Verdict(Plain(Times(1), {kFloat32, {-1, 8}}), Plain([](auto& x) { return Squeeze(x); })),
      "differ");
  const auto above = [](float limit) {
    return Plain([&](const Expr& x) { return Cast(x > limit, kFloat32) + x; });
  };
  EXPECT_EQ(Verdict(above(5000), above(5000.5)), "differ");
}

TEST(Verdict, HarderTrialsAimAtAChangedRowHoweverIdsReachIt) {
  const auto table = [](bool is_changed) {
    const Tensor rows = Random({50'000, 2}, {.seed = 1});
    if (is_changed) rows.mutable_data<float>()[2 * size_t{41'234}] += 1;
    return rows;
  };
  const std::vector<std::pair<DType, Body>> routes = {
      {kInt32, [](auto& x) { return x; }},
      {kInt32, [](auto& x) { return x + 2; }},
      {kInt64, [](auto& x) { return FloorMod(x, 50'000); }},
      {kFloat32, [](auto& x) { return Cast(x, kInt32); }}};
  for (const auto& route : routes) {
    const auto model = [&](bool is_changed) {
      return Plain([&](auto& x) { return Sum(Gather(table(is_changed), route.second(x)), 1); },
                   {route.first, {-1, -1}});
    };
    EXPECT_EQ(Verdict(model(false), model(true)), "differ") << ToString(route.first);
    EXPECT_EQ(Verdict(model(false), model(true), {.structure = {.ignore_weights = true}}),
              "differ");
  }
}

TEST(Verdict, HarderTrialsTryExactValues) {
  const Model plain = Plain([](auto& x) { return Sum(x + 1.0F, 1); });
  const auto masking = [](float padding) {
    return Plain([&](const Expr& x) {
      return Sum(x + 1.0F, 1) * Cast(Any(NotEqual(x, padding), 1), kFloat32);
    });
  };
  EXPECT_EQ(Verdict(masking(0), plain), "differ");
  EXPECT_THAT(ToText(Compared(plain, masking(-999.1F))), HasSubstr("-999.1"));
  EXPECT_EQ(Verdict(Plain([](auto& x) { return Cast(x > 0.3F, kFloat32); }),
                    Plain([](auto& x) { return Cast(x >= 0.3F, kFloat32); })),
            "differ");
  EXPECT_EQ(
      Verdict(Plain([](auto& x) { return Select(IsNan(x), ZerosLike(x), x); }), Plain(Times(1))),
      "differ");
  const Spec times = {kInt64, {-1}};
  EXPECT_EQ(Verdict(Plain([](auto& x) { return x; }, times),
                    Plain([](auto& x) { return Cast(Cast(x, kFloat32), kInt64); }, times)),
            "differ");
}

TEST(Verdict, HarderTrialsGoPastALimitOnEitherAxis) {
  const Spec grid = {kFloat32, {-1, -1}};
  for (const int axis : {0, 1}) {
    const Model cut = Plain(
        [&](const Expr& x) {
          return Sum(StridedSlice(x, {0, 0}, {700, 700}, {1, 1}, {.end_mask = axis == 0 ? 2 : 1}));
        },
        grid);
    EXPECT_EQ(Verdict(Plain([](auto& x) { return Sum(x); }, grid), cut), "differ") << axis;
  }
}

TEST(Verdict, HarderTrialsTryTheKeysOfATable) {
  const auto model = [](int64_t value) {
    std::vector<int64_t> keys(5000);
    for (size_t i = 0; i < keys.size(); ++i) keys[i] = 100'003 + 7919 * static_cast<int64_t>(i);
    std::vector<int64_t> values(keys.size(), 1);
    values[777] = value;
    GraphBuilder graph;
    const GraphScope scope(graph);
    const Expr table = CallOp("HashTableV2", {}, {{"key_dtype", kInt64}, {"value_dtype", kInt64}});
    graph.AddToCollection("table_initializer",
                          CallOp("LookupTableImportV2",
                                 {table, Tensor::Of({5000}, keys), Tensor::Of({5000}, values)}));
    CallOp("LookupTableFindV2",
           {table, Placeholder("x", kInt64, {-1}), Tensor::Scalar<int64_t>(0)});
    return Must(graph.ToModel());
  };
  EXPECT_EQ(Verdict(model(2), model(3)), "differ");
}

TEST(Verdict, AJumpExcusesNoOtherElement) {
  const auto stepped = [](float top) {
    return Plain([&](auto& x) { return Minimum(Floor(x), top); }, {kFloat32, {-1, 4000}});
  };
  EXPECT_EQ(Verdict(stepped(200), stepped(199)), "differ");
  EXPECT_EQ(Verdict(Plain([](auto& x) { return Sqrt(x + 2.0F); }),
                    Plain([](auto& x) { return Sqrt(Abs(x + 2.0F)); })),
            "differ");
}

TEST(Verdict, AModelAgreesWithItsUnoptimisedRunInAnyRange) {
  const Model model = Plain(
      [](Expr x) {
        for (const uint64_t seed : {1, 2, 3})
          x = Relu(Conv2D(x, Random({3, 3, 32, 32}, {.low = -0.14, .high = 0.14, .seed = seed})));
        return x;
      },
      {kFloat32, {1, 30, 30, 32}});
  for (const double high : {1, 4, 10, 30, 60, 255}) {
    EXPECT_EQ(Verdict(model, model,
                      {.ranges = {{"x", {0, high}}},
                       .b = {.optimize = false},
                       .allow_rounding_in_wide_ranges = true}),
              "agree")
        << high;
  }
  EXPECT_EQ(Verdict(Plain(Times(1)), Plain(Times(1.001F)),
                    {.ranges = {{"x", {0, 255}}}, .allow_rounding_in_wide_ranges = true}),
            "differ");
}

TEST(Verdict, RoundingOnLargeInputsIsNoDifference) {
  const Tensor left = Random({8, 64}, {.seed = 1});
  const Tensor right = Random({64, 32}, {.seed = 2});
  const Diff diff = Compared(Plain([&](auto& x) { return MatMul(MatMul(x, left), right); }),
                             Plain([&](auto& x) { return MatMul(x, MatMul(left, right)); }));
  EXPECT_TRUE(diff.run->outputs_agree) << ToText(diff);
  EXPECT_THAT(diff.run->warnings, ElementsAre(HasSubstr("no more than rounding")));
  const Body naive = [](const Expr& x) { return Log(Exp(x) + 1.0F); };
  EXPECT_EQ(Verdict(Plain(naive), Plain([](auto& x) { return Softplus(x); })), "agree");
  EXPECT_EQ(Verdict(Plain([](auto& x) { return Softplus(x); }), Plain(naive)), "differ");
}

TEST(Verdict, EverySharedSignatureRuns) {
  const auto model = [](float factor) {
    return Signed({{"serving_default", {{"p", Times(2)}}}, {"encode", {{"z", Times(factor)}}}});
  };
  const Diff diff = Compared(model(3), model(4));
  EXPECT_THAT(ToText(diff), AllOf(HasSubstr("Signature \"encode\""), HasSubstr("~ z float32")));
  ASSERT_EQ(diff.run->causes.size(), 1);
  EXPECT_EQ(diff.run->causes[0].a, "encode/Mul");
  EXPECT_EQ(Verdict(model(3), model(4), {.signature = "serving_default"}), "agree");
  EXPECT_EQ(Verdict(model(3), model(4), {.outputs = {"p"}}), "agree");
  EXPECT_EQ(Verdict(model(3), model(4), {.outputs = {"z"}}), "differ");
  EXPECT_EQ(Verdict(model(3), model(4), {.inputs = {{"x", Random({1, 8})}}}), "differ");
}

TEST(Verdict, ASignatureThatCannotRunLeavesNone) {
  const Body raw = [](const Expr& x) { return CallOp("DecodeRaw", {x}, {{"out_type", kUInt8}}); };
  const auto model = [&](float factor) {
    return Signed({{"serving_default", {{"p", Times(factor)}}}, {"parse", {{"bytes", raw}}}});
  };
  EXPECT_THAT(CompareRuns(model(2), model(2)),
              FailsWith(HasSubstr(R"(signature "parse": input "x": the graph does not tell)")));
  EXPECT_EQ(Verdict(model(2), model(2)), "none");
  EXPECT_EQ(Verdict(model(2), model(3)), "differ");
  const Tensor text = Tensor::Of({1, 8}, std::vector<std::string>(8, "a"));
  EXPECT_EQ(Verdict(model(2), model(2), {.inputs = {{"x", text}}}), "agree");
}

TEST(Verdict, ASignatureWithoutOutputsLeavesNone) {
  const Model model = Signed({{"serving_default", {{"p", Times(2)}}}, {"idle", {}}});
  EXPECT_EQ(Verdict(model, model), "agree");
  EXPECT_THAT(CompareRuns(model, model, {.signature = "idle"}), FailsWith(HasSubstr("no output")));
}

TEST(Verdict, WhatBLacksIsADifference) {
  const Model both = Signed({{"serving_default", {{"p", Times(2)}, {"q", Times(3)}}}});
  const Model one = Signed({{"serving_default", {{"p", Times(2)}}}});
  const Model renamed = Signed({{"serving_default", {{"p", Times(2)}, {"r", Times(3)}}}});
  const Model more = Signed({{"serving_default", {{"p", Times(2)}}}, {"old", {{"p", Times(2)}}}});
  EXPECT_THAT(ToText(Compared(both, one)), HasSubstr("~ q float32[?,8]: B lacks this output"));
  EXPECT_EQ(Verdict(both, one, {.outputs = {"p"}}), "agree");
  EXPECT_EQ(Verdict(one, both), "agree");
  EXPECT_EQ(Verdict(both, renamed), "differ");
  EXPECT_EQ(Verdict(both, renamed, {.pairs = {{"q", "r"}}}), "agree");
  EXPECT_EQ(Verdict(more, one), "differ");
  EXPECT_EQ(Verdict(one, more), "agree");

  proto::SavedModel stripped;
  ASSERT_TRUE(ParseBinary(one.binary(), *stripped.add_meta_graphs()));
  stripped.mutable_meta_graphs(0)->clear_signature_def();
  EXPECT_EQ(Verdict(one, Must(Model::FromProto(stripped))), "differ");
  EXPECT_EQ(Verdict(one, Must(Model::FromProto(stripped.meta_graphs(0).graph_def()))), "agree");
}

TEST(Verdict, EachModelGetsItsOwnDefaults) {
  const auto model = [](float fallback) {
    proto::MetaGraphDef meta;
    EXPECT_TRUE(ParseBinary(Signed({{"serving_default", {{"p", Times(2)}}}}).binary(), meta));
    proto::TensorProto& value =
        (*meta.mutable_signature_def()->at("serving_default").mutable_defaults())["x"];
    EXPECT_THAT(
        ParseText(
            Cat("dtype: DT_FLOAT tensor_shape { dim { size: 1 } dim { size: 8 } } float_val: ",
                fallback),
            value),
        IsOk());
    return Must(Model::FromProto(meta));
  };
  EXPECT_EQ(Verdict(model(1), model(1)), "agree");
  EXPECT_EQ(Verdict(model(1), model(2)), "differ");
}

TEST(Verdict, SeesWhatOneSignatureLeavesForAnother) {
  const TempFolder folder;
  const auto counter = [&](float step) {
    GraphBuilder graph;
    const GraphScope scope(graph);
    const Variable total(1.0F);
    const TracedFunction add("add", [&](const Exprs& x) {
      total.AssignAdd(x[0] * step);
      return x;
    });
    const Expr x = Placeholder("x", kFloat32, {});
    graph.AddSignature("get", {}, {{"total", total.Read()}});
    graph.AddSignature("update", {{"x", x}}, {{"x", add({x})[0]}});
    EXPECT_THAT(graph.Save(folder.path() / Cat(step)), IsOk());
    return Must(Model::Load(folder.path() / Cat(step)));
  };
  const Model model = counter(2);
  EXPECT_EQ(Verdict(model, model), "agree");
  EXPECT_EQ(Verdict(model, counter(3)), "differ");
}

TEST(Verdict, SeesABrokenReset) {
  const TempFolder folder;
  const auto model = [&](float kept) {
    GraphBuilder graph;
    const GraphScope scope(graph);
    const Variable total(0.0F);
    const TracedFunction reset("reset", [&](const Exprs& /*none*/) {
      total.Assign(total.Read() * kept);
      return Exprs{Constant(1.0F)};
    });
    const TracedFunction step("step", [&](const Exprs& /*none*/) {
      total.AssignAdd(1.0F);
      return Exprs{total.Read()};
    });
    graph.AddSignature("reset", {}, {{"done", reset()[0]}});
    graph.AddSignature("step", {}, {{"total", step()[0]}});
    EXPECT_THAT(graph.Save(folder.path() / Cat(kept)), IsOk());
    return Must(Model::Load(folder.path() / Cat(kept)));
  };
  EXPECT_EQ(Verdict(model(0), model(0.5)), "differ");
}

TEST(Verdict, EachOutputOfALastNodeCounts) {
  // The largest values are the same, and their places are not.
  const auto best = [](bool is_reversed) {
    GraphBuilder graph;
    const GraphScope scope(graph);
    const Expr x = Placeholder("x", kFloat32, {-1, 8});
    TopK(is_reversed ? Reverse(x, Pack({1})) : x, 2);
    return Must(graph.ToModel(ModelKind::kGraphDef));
  };
  EXPECT_THAT(ToText(Compared(best(false), best(true))),
              AllOf(HasSubstr("= TopKV2:0"), HasSubstr("~ TopKV2:1")));
}

TEST(Verdict, OutputsWithNoNumbersLeaveNone) {
  const auto root = [](float factor) {
    return Plain([&](const Expr& x) { return Sqrt(x - 5.0F) * factor; });
  };
  EXPECT_THAT(CompareRuns(root(3), root(4)), FailsWith(HasSubstr(R"("y:0" is all NaN)")));
  EXPECT_EQ(Verdict(root(3), root(4), {.ranges = {{"x", {5, 9}}}}), "differ");
  EXPECT_EQ(Verdict(root(3), Plain(Times(3))), "differ");
  const Model endless = Plain([](const Expr& x) { return Exp(x + 100.0F); });
  EXPECT_EQ(Verdict(endless, endless), "none");
  const Model empty = Plain([](const Expr& x) { return Where(x > 2.0F); });
  EXPECT_THAT(CompareRuns(empty, empty), FailsWith(HasSubstr("the outputs are empty")));
}

TEST(Verdict, SortsTheChangesByHowFarTheTrialsGot) {
  for (const ControlFlow flow : {ControlFlow::kV1, ControlFlow::kV2}) {
    const auto model = [&](float value) {
      return Plain(
          [&](const Expr& x) {
            Mul(x, value).Named("aside");
            const Expr zero = Mul(ZerosLike(x), value).Named("cancelled");
            return Cond(
                Sum(Square(x)) < 0.0F, [&] { return Mul(x, value).Named("untaken"); },
                [&] { return x + Mul(zero, value).Named("taken"); })[0];
          },
          {kFloat32, {-1, 8}}, {.control_flow = flow});
    };
    const Diff diff = Compared(model(2), model(3), {.outputs = {"y"}});
    EXPECT_TRUE(diff.run->outputs_agree);
    EXPECT_THAT(Names(diff, diff.run->unneeded), ElementsAre("aside/y"));
    EXPECT_THAT(Names(diff, diff.run->never_reached), ElementsAre(EndsWith("untaken/y")));
    EXPECT_THAT(Names(diff, diff.run->without_effect),
                ::testing::UnorderedElementsAre("cancelled/y", EndsWith("/taken/y")));
    EXPECT_THAT(ToText(diff), HasSubstr("! 1 changed node never reached by the trials: "));
  }
}

TEST(Verdict, DoesNotCallAnOutputConstantThatIsNot) {
  const auto warnings = [](const Model& model, const RunDiffOptions& options = {}) {
    return Compared(model, model, options).run->warnings;
  };
  EXPECT_THAT(warnings(Plain([](auto& x) { return Sum(x); }), {.inputs = {{"x", Random({2, 8})}}}),
              IsEmpty());
  EXPECT_THAT(warnings(Plain([](auto& x) { return Softmax(x * 1e-3F); })), IsEmpty());
  EXPECT_THAT(warnings(Plain([](auto& x) { return x / 8; }, {kInt32, {}})), IsEmpty());
  EXPECT_THAT(warnings(Plain(Times(1e-7F))), ElementsAre(HasSubstr("no larger than atol")));
}

TEST(Verdict, ADeadlineLeavesNone) {
  const Model model = Plain(Times(2));
  EXPECT_EQ(
      CompareRuns(model, model, {.deadline = std::chrono::steady_clock::now()}).status().code(),
      absl::StatusCode::kDeadlineExceeded);
}

TEST(Verdict, CancellingLeavesNone) {
  const Model model = Plain(Times(2));
  const std::atomic<bool> cancel = true;
  EXPECT_TRUE(absl::IsCancelled(CompareRuns(model, model, {.cancel = &cancel}).status()));
}

}  // namespace
}  // namespace graphkit::test
