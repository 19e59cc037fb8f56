// Seeded properties of the comparison, on random graphs with few kinds of node, twins and cycles.
#include <numeric>
#include <random>
#include <set>

#include "graphkit/graph/diff/canon.h"
#include "graphkit/graph/report/text.h"
#include "graphkit/proto/graph.pb.h"
#include "graphkit/testing/internal/changes.h"

namespace graphkit::test {
namespace {

using Rng = std::mt19937;

// More can be asked for: GRAPHKIT_TRIALS=20000 build/release/graph_test --gtest_filter='Property*'
int Trials() {
  const char* trials = std::getenv("GRAPHKIT_TRIALS");
  return trials != nullptr ? std::stoi(trials) : 300;
}

struct Sketch {
  struct Node {
    friend bool operator==(const Node&, const Node&) = default;

    std::string op;
    int value = 0;  // A constant's weights, or else an attr.
    std::vector<int> inputs;
    std::set<int> controls;
  };
  std::vector<Node> nodes;
};

int Below(size_t limit, Rng& rng) { return static_cast<int>(rng() % limit); }

Sketch RandomSketch(int size, Rng& rng) {
  const bool cyclic = Below(3, rng) == 0;
  const int variety = 1 + Below(3, rng);
  Sketch sketch;
  for (int id = 0; id < size; ++id) {
    const int arity = id == 0 ? 0 : Below(5, rng) % 3;
    Sketch::Node node{.op = arity == 0 ? "Const" : Cat("Op", arity, Below(variety, rng)),
                      .value = arity == 0 ? Below(4, rng) : 0};
    const auto source = [&] {
      return cyclic && Below(8, rng) == 0 ? Below(size, rng) : id - 1 - Below(std::min(id, 6), rng);
    };
    for (int i = 0; i < arity; ++i) node.inputs.push_back(source());
    if (id > 0 && Below(10, rng) == 0) node.controls.insert(source());
    sketch.nodes.push_back(node);
  }
  return sketch;
}

// Repeats the last few nodes, as a branch that hangs from the same places.
void AddTwin(Sketch& sketch, Rng& rng) {
  const int end = static_cast<int>(sketch.nodes.size());
  const int length = 1 + Below(std::min(end, 5), rng);
  for (int id = end - length; id < end; ++id) {
    Sketch::Node twin = sketch.nodes[id];
    for (int& input : twin.inputs) input += input >= end - length ? length : 0;
    sketch.nodes.push_back(twin);
  }
}

Sketch RandomSketch(Rng& rng) {
  Sketch sketch = RandomSketch(2 + Below(40, rng), rng);
  for (int twins = Below(3, rng); twins > 0; --twins) AddTwin(sketch, rng);
  return sketch;
}

std::vector<std::string> Names(const Sketch& sketch, bool scrambled, Rng& rng) {
  std::vector<std::string> names(sketch.nodes.size());
  for (size_t id = 0; id < names.size(); ++id) names[id] = Cat("n", id);
  if (scrambled) std::shuffle(names.begin(), names.end(), rng);
  return names;
}

// In a random order, with a random choice of each spelling that does not matter.
Model Render(const Sketch& sketch, const std::vector<std::string>& names, Rng& rng) {
  proto::GraphDef graph;
  for (size_t id = 0; id < sketch.nodes.size(); ++id) {
    const Sketch::Node& node = sketch.nodes[id];
    proto::NodeDef& def = *graph.add_node();
    def.set_name(names[id]);
    def.set_op(node.op);
    for (const int input : node.inputs)
      def.add_input(names[input] + (Below(2, rng) == 0 ? ":0" : ""));
    for (const int control : node.controls) {
      for (int copies = 1 + Below(2, rng); copies > 0; --copies)
        def.add_input("^" + names[control]);
    }
    std::shuffle(def.mutable_input()->begin() + std::ssize(node.inputs), def.mutable_input()->end(),
                 rng);
    if (node.op != "Const") {
      (*def.mutable_attr())["k"].set_i(node.value);
      continue;
    }
    proto::TensorProto& tensor = *(*def.mutable_attr())["value"].mutable_tensor();
    tensor.set_dtype(proto::DT_FLOAT);
    tensor.mutable_tensor_shape()->add_dim()->set_size(3);
    const std::vector<float> values(3, static_cast<float>(node.value));
    const int listed = Below(4, rng);
    if (listed == 0) tensor.set_tensor_content(values.data(), sizeof(float) * 3);
    for (int i = 0; i < listed; ++i) tensor.add_float_val(values[i]);
  }
  std::shuffle(graph.mutable_node()->pointer_begin(), graph.mutable_node()->pointer_end(), rng);
  return Must(Model::FromProto(graph));
}

bool EqualButForNames(const Sketch& a, const Sketch& b, Rng& rng) {
  return Must(Compare(Render(a, Names(a, false, rng), rng), Render(b, Names(b, true, rng), rng),
                      {.ignore_names = true}))
      .equal();
}

TEST(Property, ShufflingAndReencodingAreEqualAndRenamingIsOnlyThat) {
  for (int seed = 0; seed < Trials(); ++seed) {
    SCOPED_TRACE(seed);
    Rng rng(seed);
    const Sketch sketch = RandomSketch(rng);
    const std::vector<std::string> names = Names(sketch, false, rng);
    const Model model = Render(sketch, names, rng);
    const Model renamed = Render(sketch, Names(sketch, true, rng), rng);
    ASSERT_THAT(Changes(model, Render(sketch, names, rng)), ::testing::IsEmpty());
    ASSERT_THAT(Changes(model, renamed, {.ignore_names = true}), ::testing::IsEmpty());
    ASSERT_THAT(Changes(model, renamed), ::testing::Each(::testing::HasSubstr("=>")));
  }
}

// Changes a node's value, its op, one of its inputs or its controls.
void Edit(Sketch& sketch, int id, Rng& rng) {
  const Sketch::Node before = sketch.nodes[id];
  Sketch::Node& node = sketch.nodes[id];
  while (node == before) {
    const int kind = Below(4, rng);
    const int other = Below(sketch.nodes.size(), rng);
    if (kind == 0) node.value = Below(5, rng);
    if (kind == 1 && node.op != "Const") node.op = Cat("Op", node.inputs.size(), Below(3, rng));
    if (kind == 2 && !node.inputs.empty()) node.inputs[Below(node.inputs.size(), rng)] = other;
    if (kind == 3 && node.controls.erase(other) == 0) node.controls.insert(other);
  }
}

// Whether B is A with node `in_a` alone edited, into B's `in_b`: the rest must be isomorphic once
// both are blanked. That is so for the edited node itself and for its symmetric twins.
bool ExplainsTheEdit(Sketch a, int in_a, Sketch b, int in_b, Rng& rng) {
  a.nodes[in_a] = b.nodes[in_b] = {.op = "Blank"};
  return EqualButForNames(a, b, rng);
}

TEST(Property, ASingleEditIsFoundWithAndWithoutARenaming) {
  for (int seed = 0; seed < Trials(); ++seed) {
    SCOPED_TRACE(seed);
    Rng rng(seed);
    const Sketch a = RandomSketch(rng);
    Sketch b = a;
    const int edited = Below(a.nodes.size(), rng);
    Edit(b, edited, rng);
    if (EqualButForNames(a, b, rng)) continue;  // It only moved an edge to a twin.
    const std::vector<std::string> names = Names(a, false, rng);
    const Model before = Render(a, names, rng);
    ASSERT_THAT(Changes(before, Render(b, names, rng)),
                ::testing::ElementsAre(::testing::StartsWith(Cat("~n", edited, " "))));

    const std::vector<std::string> scrambled = Names(b, true, rng);
    const Model after = Render(b, scrambled, rng);
    const Diff diff = Must(Compare(before, after, {.ignore_names = true}));
    EXPECT_FALSE(Must(Compare(after, before, {.ignore_names = true})).equal());
    EXPECT_EQ(diff.changes.size(), 1) << "edited n" << edited << "\n" << ToText(diff);
    if (diff.changes.size() != 1) continue;
    const auto id_in = [](const auto& list, const std::string& name) {
      return static_cast<int>(std::ranges::find(list, name) - list.begin());
    };
    EXPECT_TRUE(ExplainsTheEdit(a, id_in(names, diff.changes[0].a), b,
                                id_in(scrambled, diff.changes[0].b), rng));
  }
}

bool IsomorphicByBruteForce(const Sketch& a, const Sketch& b) {
  std::vector<int> map(a.nodes.size());
  std::iota(map.begin(), map.end(), 0);
  const auto fits = [&](int id) {
    Sketch::Node moved = a.nodes[id];
    for (int& input : moved.inputs) input = map[input];
    moved.controls.clear();
    for (const int control : a.nodes[id].controls) moved.controls.insert(map[control]);
    return moved == b.nodes[map[id]];
  };
  do {
    if (std::ranges::all_of(map, fits)) return true;
  } while (std::next_permutation(map.begin(), map.end()));
  return false;
}

// Every node has the same label and degree, so colour refinement learns nothing and the search
// decides.
TEST(Property, TheVerdictWithoutNamesIsExact) {
  std::array<int, 2> verdicts = {0, 0};
  for (int seed = 0; seed < Trials(); ++seed) {
    Rng rng(seed);
    const int size = 3 + Below(4, rng);
    const int arity = 1 + Below(2, rng);
    std::array<Sketch, 2> pair;
    for (Sketch& sketch : pair) {
      sketch.nodes.assign(size, {.op = "Op"});
      std::vector<int> sources(size);
      std::iota(sources.begin(), sources.end(), 0);
      for (int slot = 0; slot < arity; ++slot) {
        std::shuffle(sources.begin(), sources.end(), rng);
        for (int id = 0; id < size; ++id) sketch.nodes[id].inputs.push_back(sources[id]);
      }
    }
    const bool expected = IsomorphicByBruteForce(pair[0], pair[1]);
    ASSERT_EQ(EqualButForNames(pair[0], pair[1], rng), expected) << "seed " << seed;
    ++verdicts[expected];
  }
  EXPECT_THAT(verdicts, ::testing::Each(::testing::Gt(Trials() / 20)));
}

}  // namespace
}  // namespace graphkit::test
