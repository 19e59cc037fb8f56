// Each of the limits in docs/limits.md is refused by name, within a cap on memory and time.
#include "graphkit/graph/formats/protobuf/wire.h"
#include "graphkit/testing/internal/shell.h"

namespace graphkit::test {
namespace {

using ::testing::FieldsAre;
using ::testing::HasSubstr;

class HostileFiles : public Graphdiff {
 protected:
  // AddressSanitizer reserves terabytes, and is many times slower.
  Outcome Capped(const std::string& arguments) const {
    const bool sanitized = !Shell("ASAN_OPTIONS=help=1 graphdiff --version").err.empty();
    return Shell(Cat(sanitized ? "ulimit -t 200" : "ulimit -t 20; ulimit -d 200000",
                     "; OMP_NUM_THREADS=2 graphdiff ", arguments));
  }

  static ::testing::Matcher<Outcome> IsRefusedFor(const std::string& cause) {
    return FieldsAre(2, "", HasSubstr(cause));
  }
};

std::string HugeConst(const std::string& dims) {
  return OpText("c", "Const", {},
                {{"dtype", "type: DT_FLOAT"},
                 {"value", "tensor { dtype: DT_FLOAT float_val: 1 tensor_shape {" + dims + "} }"}});
}

TEST_F(HostileFiles, AHugeConstantComparesButDoesNotRun) {
  folder_.Write("m", HugeConst("dim { size: 1099511627776 }"));
  EXPECT_EQ(Capped("m m").status, 0);
  EXPECT_THAT(Capped("run m --output c"), IsRefusedFor("not enough memory for 4.4 TB"));

  folder_.Write("m", HugeConst("dim { size: 10000000 }"));
  EXPECT_THAT(Capped("run m --output c --max-memory 16M"), IsRefusedFor("the limit is 16.8 MB"));
  EXPECT_EQ(Capped("run m --output c --max-memory 100M").status, 0);
}

TEST_F(HostileFiles, ShapesHaveLimits) {
  std::string dims;
  for (int i = 0; i < 255; ++i) dims += "dim { size: 1 } ";
  folder_.Write("m", HugeConst(dims));
  EXPECT_THAT(Capped("run m --output c"), IsRefusedFor("254"));
  folder_.Write("m", HugeConst("dim { size: 1099511627776 } dim { size: 1099511627776 }"));
  EXPECT_THAT(Capped("run m --output c"), IsRefusedFor("2^56 elements"));
}

// f0 calls f1 twice, which calls f2 twice, and so on to `last`'s op.
std::string Doubling(int levels, const std::string& last) {
  std::string text = PlaceholderText("x") + OpText("y", "f0", {"x"}) + "library {";
  for (int i = 0; i < levels; ++i) {
    const std::string op = i + 1 < levels ? Cat("f", i + 1) : last;
    text += Cat("function { signature { name: 'f", i, "' input_arg { name: 'x' type: DT_FLOAT }",
                "output_arg { name: 'y' type: DT_FLOAT } } ret { key: 'y' value: 'b:y:0' }",
                "node_def { name: 'a' op: '", op, "' input: 'x' }", "node_def { name: 'b' op: '",
                op, "' input: 'a:y:0' } }");
  }
  return text + "}";
}

TEST_F(HostileFiles, InliningHasAnEnd) {
  folder_.Write("m", Doubling(60, "Neg"));
  EXPECT_EQ(Capped("m m").status, 0);
  EXPECT_THAT(Capped("run m --shape x=1"), IsRefusedFor("2,000,000 nodes"));
  EXPECT_THAT(Capped("convert m frozen.pb --freeze"), IsRefusedFor("2,000,000 nodes"));
  folder_.Write("m", Doubling(1, "f0"));
  EXPECT_THAT(Capped("run m --shape x=1"), IsRefusedFor("deeper than 200"));
}

TEST_F(HostileFiles, AttrsDoNotNestForEver) {
  constexpr int kDepth = 100'000;
  std::string text = "node { name: 'n' op: 'NoOp' ";
  for (int i = 0; i < kDepth; ++i) text += "attr { key: 'a' value { func { ";
  folder_.Write("text", text + std::string(size_t{3} * kDepth + 1, '}'));
  EXPECT_THAT(Capped("text text"), IsRefusedFor("deep"));

  // From the inside out, and so backwards: a map entry's value, a NameAttrList's attr, a func.
  std::string backwards;
  const auto wrap = [&](int number) {
    const std::string header = FieldHeader(number, backwards.size());
    backwards.append(header.rbegin(), header.rend());
  };
  for (int i = 0; i < kDepth; ++i) std::ranges::for_each(std::array{2, 2, 10}, wrap);
  const std::string attr =
      DelimitedField(1, "a") + DelimitedField(2, std::string(backwards.rbegin(), backwards.rend()));
  folder_.Write("binary", DelimitedField(1, DelimitedField(1, "n") + DelimitedField(2, "NoOp") +
                                                DelimitedField(5, attr)));
  for (const char* arguments : {"binary v1.pbtxt", "canon binary", "convert binary -"})
    EXPECT_THAT(Capped(arguments), IsRefusedFor("deep")) << arguments;
}

TEST_F(HostileFiles, AGzipBombTakesNoMemory) {
  Shell("head -c 10000000 /dev/zero | gzip > part; for i in $(seq 300); do cat part; done > m");
  EXPECT_THAT(Capped("show m"), IsRefusedFor("expands to over 2 GiB"));
}

TEST_F(HostileFiles, AGraphFileIsUnder2GiB) {
  Shell("cp v1.pbtxt m; truncate -s 2G m");
  EXPECT_THAT(Capped("show m"), IsRefusedFor("over 2 GiB"));
}

TEST_F(HostileFiles, OffsetsStayInsideACheckpoint) {
  folder_.CopyIn("testdata/saved/lstm", "m");
  Shell("truncate -s 100 m/variables/*.data-*");
  EXPECT_THAT(Capped("run m"), IsRefusedFor("cut off"));

  std::string index = Contents("testdata/saved/lstm/variables/variables.index");
  std::string handles = Varint(0) + Varint(0) + Varint(uint64_t{1} << 62) + Varint(~uint64_t{0});
  index.replace(index.size() - 48, handles.size(), handles);
  folder_.Write("m/variables/variables.index", index);
  EXPECT_THAT(Capped("run m"), IsRefusedFor("variables.index"));
}

}  // namespace
}  // namespace graphkit::test
