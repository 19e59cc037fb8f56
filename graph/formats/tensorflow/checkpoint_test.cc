#include "graphkit/graph/model/checkpoint.h"

#include "graphkit/graph/formats/tensorflow/crc32c.h"
#include "graphkit/graph/formats/tensorflow/saver.h"
#include "graphkit/graph/formats/tensorflow/sorted_table.h"
#include "graphkit/testing/internal/support.h"
#include "snappy.h"

namespace graphkit::test {
namespace {

using namespace std::string_literals;
using ::testing::AllOf;
using ::testing::HasSubstr;

Tensor Read(const Checkpoint& checkpoint, const std::string& key) {
  return Must(Must(checkpoint.Read(key)).Expand());
}

TEST(Checkpoint, ReadsEveryKindOfEntry) {
  const Checkpoint checkpoint = Must(Checkpoint::Open("testdata/checkpoints/kinds/ckpt"));
  EXPECT_EQ(checkpoint.tensors().size(), 6);
  EXPECT_THAT(Read(checkpoint, "words"),
              TensorEq(Tensor::Of<std::string>({3}, {"a", "", std::string(200, 'x')})));
  EXPECT_THAT(Read(checkpoint, "flags"), TensorEq(Tensor::Of<bool>({2}, {true, false})));
  EXPECT_THAT(Read(checkpoint, "half"), TensorEq(Tensor::Scalar(Float16(1.5))));
  EXPECT_THAT(Read(checkpoint, "empty"), TensorEq(Tensor::Of<float>({0, 2}, {})));
  EXPECT_THAT(Read(checkpoint, "columns"),
              TensorEq(Tensor::Of<float>({3, 4}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11})));
  // Its slices start at 0, 70 and 8270, which take one, two and three bytes in a key.
  std::vector<uint8_t> rows(18000);
  for (size_t i = 0; i < rows.size(); ++i) rows[i] = i % 251;
  EXPECT_THAT(Read(checkpoint, "rows"), TensorEq(Tensor::Of({9000, 2}, rows)));
}

TEST(Checkpoint, DamageIsAnErrorThatNamesTheVariable) {
  const TempFolder folder;
  const auto prefix = folder.CopyIn("testdata/checkpoints/kinds", "c") / "ckpt";
  const std::string shard = "c/ckpt.data-00000-of-00001";
  const auto error = [&] { return ErrorOf(Must(Checkpoint::Open(prefix)).Read("words")); };
  std::string data = Contents(folder.path() / shard);
  data[data.find("xxx")] = 'y';
  folder.Write(shard, data);
  EXPECT_THAT(error(), HasSubstr(R"(variable "words": has a wrong checksum)"));
  folder.Write(shard, data.substr(0, 20));
  EXPECT_THAT(error(), HasSubstr("beyond the end of shard 0"));
  std::filesystem::remove(folder.path() / shard);
  EXPECT_THAT(error(), AllOf(HasSubstr("words"), HasSubstr("data-00000-of-00001: No such file")));

  std::string index = Contents(prefix.string() + ".index");
  index[20] ^= 1;
  folder.Write("c/ckpt.index", index);
  EXPECT_THAT(Checkpoint::Open(prefix),
              FailsWith(HasSubstr("ckpt.index: the block at byte 0 has a wrong checksum")));
}

TEST(SortedTable, ReadsCompressedBlocksAndSharedPrefixes) {
  std::string file;
  // Appends a block with no restart points, and returns its handle.
  const auto add_block = [&](const std::string& entries) {
    const std::string plain = entries + "\0\0\0\0"s;
    std::string block;
    snappy::Compress(plain.data(), plain.size(), &block);
    std::string handle = {static_cast<char>(file.size()), static_cast<char>(block.size())};
    const uint32_t checksum = Crc32c().Add(block += '\1').Masked();
    file.append(block).append(reinterpret_cast<const char*>(&checksum), 4);
    return handle;
  };
  const std::string data = add_block("\0\3\1key1"s + "\3\1\1s2");
  std::string footer = "\0\0"s + add_block("\0\1\2z"s + data);
  footer.resize(40);
  file += footer + "\x57\xfb\x80\x8b\x24\x75\x47\xdb";
  EXPECT_EQ(Must(ReadSortedTable(file)),
            (std::map<std::string, std::string>{{"key", "1"}, {"keys", "2"}}));
}

TEST(Saver, FindsTheKeyOfEachVariable) {
  const auto key_of = [](const char* path, const char* node) {
    const Model model = Must(Model::Load(path));
    const MetaGraph& meta = model.meta_graphs()[0];
    return RestoredVariables(meta).at(meta.graph().Find(node));
  };
  EXPECT_EQ(key_of("testdata/tables/exported", "Variable_1"), "rows/.ATTRIBUTES/VARIABLE_VALUE");
  EXPECT_EQ(key_of("testdata/checkpoints/partitioned/model.ckpt.meta", "layer0/kernel/part_1"),
            "layer0/kernel");
}

}  // namespace
}  // namespace graphkit::test
