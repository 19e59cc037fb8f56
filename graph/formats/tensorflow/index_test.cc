#include "graphkit/graph/formats/tensorflow/index.h"

#include <random>

#include "absl/strings/str_join.h"
#include "google/protobuf/util/message_differencer.h"
#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/formats/protobuf/wire.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/model/topology.h"
#include "graphkit/proto/graph.pb.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

// Legal but unusual wire bytes: fields in any order, repeated, split, or unknown.
std::string RandomNodeDef(int id, int count, std::mt19937& random) {
  const auto some_node = [&] { return Cat("n", random() % (count + 2)); };
  std::vector<std::string> fields = {DelimitedField(1, Cat("n", id)), DelimitedField(2, "Op")};
  for (size_t extra = random() % 8; extra > 0; --extra) {
    proto::AttrValue value;
    value.mutable_list()->add_i(static_cast<int64_t>(random()));
    const std::string key = DelimitedField(1, Cat("a", random() % 3));
    const std::string encoded = DelimitedField(2, SerializeBinary(value));
    const std::vector<std::string> choices = {
        DelimitedField(2, Cat("Op", random() % 3)),
        DelimitedField(3, some_node()),
        DelimitedField(3, Cat(some_node(), ":", random() % 3)),
        DelimitedField(3, "^" + some_node()),
        DelimitedField(4, "/cpu:0"),
        DelimitedField(5, key + encoded),
        DelimitedField(5, encoded + key),
        DelimitedField(5, Cat(encoded, key, encoded)),
        DelimitedField(5, key),
        DelimitedField(99, "new"),
        "\x20\x07"};  // Field 4, but as a varint.
    fields.push_back(choices[random() % choices.size()]);
  }
  std::shuffle(fields.begin(), fields.end(), random);
  return absl::StrJoin(fields, "");
}

void ExpectSameNode(const Graph& graph, const Node& node, const proto::NodeDef& expected) {
  EXPECT_EQ(node.name, expected.name());
  EXPECT_EQ(node.op, expected.op());
  EXPECT_EQ(node.device, expected.device());
  EXPECT_EQ(node.other_fields, EncodedUnknownFields(expected));
  size_t data = 0;
  size_t control = 0;
  for (const std::string& input : expected.input()) {
    if (input[0] == '^') {
      EXPECT_EQ(graph.node(node.controls.at(control++)).name, input.substr(1));
    } else {
      EXPECT_EQ(graph.TensorName(node.inputs.at(data++)),
                input.find(':') == std::string::npos ? input + ":0" : input);
    }
  }
  EXPECT_EQ(node.inputs.size() + node.controls.size(), data + control);
  ASSERT_EQ(node.attrs.size(), expected.attr().size());
  for (const auto& [name, value] : expected.attr()) {
    ASSERT_NE(node.FindAttr(name), nullptr);
    EXPECT_TRUE(google::protobuf::util::MessageDifferencer::Equals(
        Must(ParseAttr(node.FindAttr(name)->encoded)), value));
  }
}

TEST(Index, AgreesWithProtobufsParser) {
  for (int seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const int count = static_cast<int>(1 + random() % 8);
    std::string bytes;
    for (int id = 0; id < count; ++id) bytes += DelimitedField(1, RandomNodeDef(id, count, random));
    proto::GraphDef expected;
    ASSERT_TRUE(ParseBinary(bytes, expected));
    const MetaGraph meta = Must(MetaGraph::FromGraphDef(Bytes::Own(bytes)));
    for (NodeId id = 0; id < count; ++id)
      ExpectSameNode(meta.graph(), meta.graph().node(id), expected.node(id));
    for (NodeId id = count; id < meta.graph().size(); ++id)
      EXPECT_EQ(meta.graph().node(id).role, Node::Role::kMissing);
  }
}

TEST(Index, ResolvesNamedOutputsInFunctions) {
  const Model model = ModelOf(R"pb(
    library {
      function {
        signature {
          name: "f"
          input_arg { name: "x" type: DT_FLOAT }
          output_arg { name: "y" type: DT_INT32 }
        }
        node_def { name: "top" op: "TopKV2" input: "x" }
        node_def { name: "own" op: "Custom" input: "top:values:0" }
        node_def {
          name: "all"
          op: "Pack"
          input: [ "top:indices:0", "own:extra:2" ]
        }
        ret { key: "y" value: "all:output:0" }
      }
    })pb");
  const Graph& body = model.meta_graphs()[0].functions()[0].body;
  const Node& all = body.node(body.Find("all"));
  EXPECT_EQ(body.TensorName(all.inputs[0]), "top:1");
  EXPECT_EQ(body.TensorName(all.inputs[1]), "own:extra:2");
  EXPECT_EQ(body.node(body.Find("x")).role, Node::Role::kArgument);
  EXPECT_EQ(body.TensorName(body.nodes().back().inputs.at(0)), "all:0");
}

TEST(Topology, OrdersDeepChainsAndCycles) {
  constexpr NodeId kSize = 300'000;
  Graph graph;
  for (NodeId id = 0; id < kSize; ++id) graph.Add({.inputs = {{.node = (id + 1) % kSize}}});
  const std::vector<NodeId> order = DependencyOrder(graph, {0});
  EXPECT_EQ(order.size(), kSize);
  EXPECT_TRUE(std::ranges::is_sorted(order, std::greater{}));
  EXPECT_EQ(Fanout(graph).of(0)[0].consumer, kSize - 1);
}

}  // namespace
}  // namespace graphkit::test
