#include "graphkit/graph/diff/diff.h"

#include "graphkit/graph/diff/canon.h"
#include "graphkit/graph/formats/protobuf/wire.h"
#include "graphkit/testing/internal/changes.h"

namespace graphkit::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

std::string Attr(const std::string& value) { return OpText("n", "Op", {}, {{"a", value}}); }
std::string Floats(const std::string& values, int64_t size = 4) {
  return Attr(
      Cat("tensor { dtype: DT_FLOAT tensor_shape { dim { size: ", size, " } } ", values, " }"));
}

TEST(Compare, IgnoresOrderSpellingAndDefaults) {
  const std::string a = OpText("x", "In") + OpText("y", "In") +
                        OpText("z", "LeakyRelu", {"x", "^x", "^y"}, {{"_class", "s: 'a'"}});
  const std::string b = OpText("z", "LeakyRelu", {"x:0", "^y", "^x", "^y"}, {{"alpha", "f: 0.2"}},
                               "experimental_debug_info { original_node_names: 'q' }") +
                        OpText("y", "In") + OpText("x", "In") + "versions { producer: 9 }";
  EXPECT_THAT(Changes(a, b), IsEmpty());
  EXPECT_THAT(Must(Compare(ModelOf(a), ModelOf(b))).ignored,
              ElementsAre("node order", "default attrs", "internal attrs", "versions"));
  EXPECT_THAT(Changes(a, b, {.keep_default_attrs = true}), ElementsAre("~z alpha: none -> 0.2"));
  EXPECT_THAT(Changes(a, b, {.keep_internal_attrs = true}),
              ElementsAre(R"(~z _class: "a" -> none)"));
  EXPECT_THAT(Changes(a, b, {.keep_versions = true}),
              ElementsAre("~graph versions versions.producer: none -> 9"));
}

TEST(Compare, ReportsEveryDifferenceInDataflowOrder) {
  const std::string a = OpText("out", "Sub", {"mid", "in"}) +
                        OpText("mid", "LeakyRelu", {"in"}, {{"alpha", "f: 0.1"}}) +
                        OpText("in", "In");
  const std::string b = OpText("out", "Add", {"new", "in:1", "^in"}, {}, "device: 'gpu'") +
                        OpText("new", "Abs", {"mid"}) + OpText("mid", "LeakyRelu", {"in"}) +
                        OpText("in", "In");
  EXPECT_THAT(
      Changes(a, b),
      ElementsAre(
          "~mid alpha: 0.1 -> 0.2 (default)", "+new",
          R"(~out op: Sub -> Add; device: none -> "gpu"; control: none -> in; input 0: mid -> new; input 1: in -> in:1)"));
}

TEST(Compare, TensorsGoByValue) {
  EXPECT_THAT(Changes(Floats("float_val: [1, 2]"), Floats("float_val: [1, 2, 2, 2]")), IsEmpty());
  EXPECT_THAT(Changes(Floats(""), Floats("float_val: 0")), IsEmpty());
  EXPECT_THAT(
      Changes(Floats("float_val: nan", 1), Floats(R"(tensor_content: '\001\000\300\377')", 1)),
      IsEmpty());
  EXPECT_THAT(Changes(Floats("float_val: 0"), Floats("float_val: -0.0")),
              ElementsAre("~n a: 4 of 4, worst [0]: 0 -> -0"));
  EXPECT_THAT(Changes(Floats("float_val: 1"), Floats("float_val: 1", 5)),
              ElementsAre("~n a: float32[4] -> float32[5]"));
  EXPECT_THAT(Changes(Attr("list { tensor { dtype: DT_INT8 int_val: 1 } }"),
                      Attr(R"(list { tensor { dtype: DT_INT8 tensor_content: '\001' } })")),
              IsEmpty());
  EXPECT_THAT(Changes(Attr("i: 1"), Attr("f: 1")), ElementsAre("~n a: 1 -> 1.0"));
}

TEST(Compare, FindsTheFirstAndTheWorstElementWithoutExpanding) {
  const int64_t size = int64_t{1} << 40;
  const Diff diff = Must(Compare(ModelOf(Floats("float_val: [1, 2, 3, 4]", size)),
                                 ModelOf(Floats("float_val: [1, 2.5, 9, 4, 5]", size))));
  const ElementDifferences elements = diff.changes.at(0).differences.at(0).elements.value();
  EXPECT_EQ(elements.count, size - 2);
  EXPECT_THAT(elements.first.index, ElementsAre(1));
  EXPECT_EQ(elements.first.b, "2.5");
  EXPECT_THAT(elements.worst.index, ElementsAre(2));
  EXPECT_EQ(elements.largest, 6);
}

TEST(Compare, WeightsCanBeIgnoredOrTolerated) {
  const std::string a = Floats("float_val: 100");
  const std::string b = Floats("float_val: [100, 101]");
  EXPECT_THAT(Must(Compare(ModelOf(a), ModelOf(b), {.ignore_weights = true})).ignored_weights,
              ElementsAre("n"));
  EXPECT_THAT(Changes(a, b, {.ignore_weights = true}), IsEmpty());
  EXPECT_THAT(Changes(a, b, {.weight_rtol = 0.01}), IsEmpty());
  EXPECT_THAT(Changes(a, b, {.weight_atol = 1}), IsEmpty());
  EXPECT_THAT(Changes(a, b, {.weight_atol = 0.9}),
              ElementsAre("~n a: 3 of 4, worst [1]: 100 -> 101"));
  EXPECT_EQ(Changes(a, Floats("float_val: inf"), {.weight_rtol = 1}).size(), 1);
  // Scalars and integers are part of the design.
  EXPECT_EQ(Changes(Floats("float_val: 1", 1), Floats("float_val: 2", 1), {.ignore_weights = true})
                .size(),
            1);
  EXPECT_EQ(Changes(ConstText("c", Tensor::Of<int>({2}, {1, 2})),
                    ConstText("c", Tensor::Of<int>({2}, {1, 3})), {.ignore_weights = true})
                .size(),
            1);
}

TEST(Compare, LeavesOutWhatItIsAskedTo) {
  const std::string a = OpText("x", "In") + OpText("y", "Out", {"x"}, {{"seed", "i: 1"}});
  EXPECT_THAT(
      Changes(a,
              OpText("x", "In", {}, {}, "device: 'gpu'") +
                  OpText("y", "Out", {"x", "^x"}, {{"seed", "i: 2"}}),
              {.ignore_devices = true, .ignore_control_edges = true, .ignore_attrs = {"seed"}}),
      IsEmpty());
  const std::string checked = OpText("x", "In") + OpText("debug/a", "Check", {"x", "gone"}) +
                              OpText("debug/b", "Print", {"debug/a"}) +
                              OpText("y", "Out", {"debug/b", "^debug/a"}, {{"seed", "i: 1"}});
  EXPECT_THAT(Changes(a, checked, {.ignore_nodes = {"^debug/"}}), IsEmpty());
  EXPECT_THAT(Compare(ModelOf(a), ModelOf(a), {.ignore_nodes = {"("}}),
              FailsWith(HasSubstr(R"(the pattern "(" is wrong)")));
}

TEST(Compare, FragmentsCompare) {
  EXPECT_THAT(Changes(OpText("y", "Neg", {"x"}), OpText("y", "Neg", {"x:0"})), IsEmpty());
  EXPECT_THAT(Changes(OpText("y", "Neg", {"x"}), OpText("y", "Neg", {"w"})), ElementsAre("x=>w"));
  EXPECT_THAT(Changes(OpText("y", "Neg", {"x"}), OpText("y", "Neg", {"x"}) + OpText("x", "In")),
              ElementsAre("+x", "~y input 0: x (not in the graph) -> x"));
}

TEST(Compare, UnknownFieldsCountOrPreventAVerdict) {
  const std::string node = DelimitedField(1, "n") + DelimitedField(2, "NoOp");
  const std::string plain = DelimitedField(1, node);
  EXPECT_THAT(Changes(plain, DelimitedField(1, node + DelimitedField(15, "new"))),
              ElementsAre(HasSubstr("~n other fields")));
  EXPECT_THAT(Changes(plain, plain + DelimitedField(15, "new")), ElementsAre("+graph"));
  const Model text = ModelOf(OpText("n", "NoOp", {}, {}, "novel: 1"));
  EXPECT_TRUE(absl::IsFailedPrecondition(Compare(text, text).status()));
  EXPECT_FALSE(ModelHash(text).ok());
  EXPECT_FALSE(Must(Compare(text, ModelOf(OpText("n", "Other")))).equal());
}

std::string Dense(const std::string& name, const std::string& input, int seed,
                  const std::string& activation = "Relu") {
  return ConstText(name + "/w", Random({2, 2}, {.seed = seed})) +
         OpText(name + "/mul", "MatMul", {input, name + "/w"}) +
         OpText(name + "/out", activation, {name + "/mul"});
}

TEST(Compare, AnInsertedLayerShiftsNamesAndChangesOneInput) {
  const std::string a = PlaceholderText("x") + Dense("d0", "x", 1) + Dense("d1", "d0/out", 2) +
                        OpText("y", "Softmax", {"d1/out"});
  const auto inserted = [](const std::string& activation) {
    return PlaceholderText("x") + Dense("d0", "x", 9) + Dense("d1", "d0/out", 1, activation) +
           Dense("d2", "d1/out", 2) + OpText("y", "Softmax", {"d2/out"});
  };
  EXPECT_THAT(Changes(a, inserted("Relu"), {.ignore_names = true}),
              ElementsAre("+d0/w", "+d0/mul", "+d0/out", "~d0/mul input 0: x -> d0/out"));
  EXPECT_THAT(Changes(a, inserted("Tanh"), {.ignore_names = true}),
              ElementsAre("+d0/w", "+d0/mul", "+d0/out", "~d0/mul input 0: x -> d0/out",
                          "~d0/out op: Relu -> Tanh"));
  EXPECT_EQ(Must(Compare(ModelOf(a), ModelOf(inserted("Relu")))).renames.size(), 6);
}

TEST(Compare, TwinBranchesAreToldApartByTheirWeights) {
  const auto twins = [](const std::string& first, const std::string& second, float nudge) {
    return PlaceholderText("x") + ConstText(first + "/w", Tensor::Of<float>({2}, {1, 2 + nudge})) +
           OpText(first, "Mul", {"x", first + "/w"}) +
           ConstText(second + "/w", Tensor::Of<float>({2}, {3, 4 + nudge})) +
           OpText(second, "Mul", {"x", second + "/w"});
  };
  EXPECT_THAT(Changes(twins("a", "b", 0), twins("b", "a", 0)),
              ::testing::UnorderedElementsAre("a/w=>b/w", "a=>b", "b/w=>a/w", "b=>a"));
  EXPECT_THAT(Changes(twins("a", "b", 0), twins("b", "a", 0.01),
                      {.ignore_names = true, .weight_atol = 0.1}),
              IsEmpty());
  EXPECT_THAT(
      Changes(twins("a", "b", 0), twins("b", "a", 0.2), {.ignore_names = true, .weight_atol = 0.1}),
      ::testing::Not(IsEmpty()));
}

std::string Rings(const std::string& prefix, const std::vector<int>& sizes) {
  std::string graph;
  for (int ring = 0; ring < std::ssize(sizes); ++ring) {
    for (int i = 0; i < sizes[ring]; ++i)
      graph +=
          OpText(Cat(prefix, ring, "_", i), "Neg", {Cat(prefix, ring, "_", (i + 1) % sizes[ring])});
  }
  return graph;
}

TEST(Compare, SearchSettlesWhatRefinementCannot) {
  const auto compare = [](const std::vector<int>& a, const std::vector<int>& b,
                          int64_t budget = 1'000'000) {
    return Compare(ModelOf(Rings("a", a)), ModelOf(Rings("b", b)),
                   {.ignore_names = true, .search_budget = budget});
  };
  EXPECT_TRUE(Must(compare({3, 6, 3}, {6, 3, 3})).equal());
  EXPECT_FALSE(Must(compare({6}, {3, 3})).equal());
  // Twenty interchangeable rings must not be tried in every order.
  std::vector<int> many(20, 3);
  many.push_back(6);
  EXPECT_FALSE(Must(compare(many, std::vector<int>(22, 3))).equal());
  const auto undecided = compare({60}, {30, 30}, 10);
  EXPECT_TRUE(absl::IsResourceExhausted(undecided.status()));
  EXPECT_THAT(undecided, FailsWith(HasSubstr("undecided")));
}

TEST(Compare, CanGiveTensorFlowsVerdict) {
  const auto equal = [](const std::string& a, const std::string& b) {
    return Must(Compare(ModelOf(a), ModelOf(b), {.like_tensorflow = true})).equal();
  };
  const auto temp = [](char digit, const std::string& end) {
    return ConstText("c", Tensor::Scalar("_temp_" + std::string(32, digit) + end));
  };
  const auto table = [](const std::string& name) {
    return OpText("t", "HashTableV2", {}, {{"shared_name", "s: '" + name + "'"}});
  };
  EXPECT_FALSE(
      equal(OpText("n", "LeakyRelu"), OpText("n", "LeakyRelu", {}, {{"alpha", "f: 0.2"}})));
  EXPECT_FALSE(equal(OpText("n", "NoOp", {"^a"}), OpText("n", "NoOp", {"^a", "^a"})));
  EXPECT_FALSE(equal(table("7"), table("8")));
  EXPECT_TRUE(equal(table("hash_table_a"), table("hash_table_b")));
  EXPECT_TRUE(equal(temp('1', "/part"), temp('2', "/part_2")));
  EXPECT_TRUE(equal(OpText("n", "NoOp"),
                    OpText("n", "NoOp") + "library { function { signature { name: 'f' } } }"));
  EXPECT_THAT(Changes(temp('1', "/part"), temp('2', "/part")), IsEmpty());
  EXPECT_EQ(Changes(temp('1', "/part"), temp('2', "/part_2")).size(), 1);
}

}  // namespace
}  // namespace graphkit::test
