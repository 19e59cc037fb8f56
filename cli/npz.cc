#include "graphkit/cli/npz.h"

#include <zip.h>

#include <istream>
#include <list>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "graphkit/graph/formats/foreign.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/npy.h"

namespace graphkit::cli {
namespace {

constexpr uint64_t kMaxExpansion = uint64_t{2} << 30;

absl::StatusOr<Tensor> ReadMember(zip_t* archive, const zip_stat_t& member) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
      zip_fopen_index(archive, member.index, 0), zip_fclose);
  GRAPHKIT_REQUIRE(file != nullptr, zip_strerror(archive));
  std::string content(member.size, '\0');
  // The checksum is verified only by a read at the end.
  char extra = 0;
  GRAPHKIT_REQUIRE(zip_fread(file.get(), content.data(), content.size()) == std::ssize(content) &&
                       zip_fread(file.get(), &extra, 1) == 0,
                   "it is damaged");
  return DecodeNpy(Bytes::Own(std::move(content)));
}

absl::StatusOr<std::shared_ptr<zip_t>> OpenArchive(absl::string_view content) {
  zip_source_t* source = zip_source_buffer_create(content.data(), content.size(), 0, nullptr);
  zip_t* archive = zip_open_from_source(source, ZIP_RDONLY, nullptr);
  if (archive != nullptr) return std::shared_ptr<zip_t>(archive, zip_discard);
  zip_source_free(source);
  return Invalid("the archive is damaged or cut off");
}

// A member of an archive, or else all of the bytes.
class ArrayStream : private std::streambuf, public std::istream {
 public:
  explicit ArrayStream(Bytes bytes) : std::istream(this), bytes_(std::move(bytes)) {
    char* first = const_cast<char*>(bytes_.view.data());
    setg(first, first, first + bytes_.view.size());
  }
  ArrayStream(Bytes bytes, std::shared_ptr<zip_t> archive, int64_t member)
      : std::istream(this),
        bytes_(std::move(bytes)),
        archive_(std::move(archive)),
        file_(zip_fopen_index(archive_.get(), member, 0), zip_fclose),
        buffer_(1 << 16, 0) {}

  // The checksum is verified only by a read at the end.
  bool IsSound() { return peek(), !has_failed_; }

 private:
  std::streambuf::int_type underflow() override {
    const int64_t count =
        file_ != nullptr ? zip_fread(file_.get(), buffer_.data(), buffer_.size()) : 0;
    has_failed_ |= count < 0;
    if (count <= 0) return EOF;
    setg(buffer_.data(), buffer_.data(), buffer_.data() + count);
    return static_cast<unsigned char>(buffer_[0]);
  }

  Bytes bytes_;
  std::shared_ptr<zip_t> archive_;
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file_{nullptr, zip_fclose};
  std::string buffer_;
  bool has_failed_ = false;
};

absl::StatusOr<NpyRows> RowsOf(const std::shared_ptr<ArrayStream>& stream) {
  GRAPHKIT_ASSIGN_OR_RETURN(const NpyRows rows, NpyRows::Open(*stream));
  return NpyRows{rows.count, [stream, next = rows.next]() -> absl::StatusOr<Tensor> {
                   absl::StatusOr<Tensor> row = next();
                   GRAPHKIT_REQUIRE(stream->IsSound(), "it is damaged");
                   return row;
                 }};
}

absl::StatusOr<NamedArrays> DecodeNpz(absl::string_view content) {
  GRAPHKIT_ASSIGN_OR_RETURN(const std::shared_ptr<zip_t> archive, OpenArchive(content));
  std::vector<zip_stat_t> members(zip_get_num_entries(archive.get(), 0));
  uint64_t allowance = content.size() + kMaxExpansion;
  for (size_t i = 0; i < members.size(); ++i) {
    GRAPHKIT_REQUIRE(zip_stat_index(archive.get(), i, 0, &members[i]) == 0,
                     zip_strerror(archive.get()));
    GRAPHKIT_REQUIRE(members[i].size <= allowance, "the archive expands by over 2 GiB");
    allowance -= members[i].size;
  }
  NamedArrays arrays;
  for (const zip_stat_t& member : members) {
    const std::string name(absl::StripSuffix(member.name, ".npy"));
    GRAPHKIT_REQUIRE(!name.empty() && !arrays.contains(name), "array ", Quote(name),
                     " has no name of its own");
    GRAPHKIT_ASSIGN_OR_RETURN(arrays[name], ReadMember(archive.get(), member), "array ",
                              Quote(name));
  }
  GRAPHKIT_REQUIRE(!arrays.empty(), "the archive has no array");
  return arrays;
}

}  // namespace

absl::StatusOr<NamedArrays> DecodeArrays(const Bytes& bytes) {
  GRAPHKIT_REQUIRE(!IsLfsPointer(bytes.view), *DescribeForeign(bytes.view));
  if (absl::StartsWith(bytes.view, "PK")) return DecodeNpz(bytes.view);
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor array, DecodeNpy(bytes));
  return NamedArrays{{"", std::move(array)}};
}

absl::StatusOr<std::string> EncodeNpz(const NamedArrays& arrays) {
  const std::unique_ptr<zip_source_t, decltype(&zip_source_free)> whole(
      zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
  zip_source_keep(whole.get());
  std::list<std::string> members;
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive(
      zip_open_from_source(whole.get(), ZIP_TRUNCATE, nullptr), zip_discard);
  GRAPHKIT_REQUIRE(archive != nullptr, "cannot make an archive");
  for (const auto& [name, value] : arrays) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor plain, value.dtype() == DType::kBFloat16
                                                      ? Cast(value, DType::kFloat32)
                                                      : value);
    GRAPHKIT_ASSIGN_OR_RETURN(members.emplace_back(), EncodeNpy(plain), "array ", Quote(name));
    zip_source_t* source =
        zip_source_buffer(archive.get(), members.back().data(), members.back().size(), 0);
    const int64_t index = zip_file_add(archive.get(), (name + ".npy").c_str(), source, 0);
    if (index < 0) zip_source_free(source);
    GRAPHKIT_REQUIRE(
        index >= 0 && zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0,
        "array ", Quote(name), ": ", zip_strerror(archive.get()));
  }
  GRAPHKIT_REQUIRE(zip_close(archive.get()) == 0, zip_strerror(archive.get()));
  std::ignore = archive.release();
  zip_stat_t stat{};
  GRAPHKIT_REQUIRE(zip_source_stat(whole.get(), &stat) == 0 && zip_source_open(whole.get()) == 0,
                   "cannot make an archive");
  std::string content(stat.size, '\0');
  GRAPHKIT_REQUIRE(
      zip_source_read(whole.get(), content.data(), content.size()) == std::ssize(content),
      "cannot make an archive");
  return content;
}

absl::StatusOr<std::map<std::string, absl::StatusOr<NpyRows>>> OpenRows(const Bytes& bytes) {
  GRAPHKIT_REQUIRE(!IsLfsPointer(bytes.view), *DescribeForeign(bytes.view));
  std::map<std::string, absl::StatusOr<NpyRows>> arrays;
  if (!absl::StartsWith(bytes.view, "PK")) {
    arrays[""] = RowsOf(std::make_shared<ArrayStream>(bytes));
    return arrays;
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const std::shared_ptr<zip_t> archive, OpenArchive(bytes.view));
  for (int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    const char* member = zip_get_name(archive.get(), i, 0);
    GRAPHKIT_REQUIRE(member != nullptr, zip_strerror(archive.get()));
    const std::string name(absl::StripSuffix(member, ".npy"));
    arrays[name] = RowsOf(std::make_shared<ArrayStream>(bytes, archive, i));
  }
  GRAPHKIT_REQUIRE(!arrays.empty(), "the archive has no array");
  return arrays;
}

}  // namespace graphkit::cli
