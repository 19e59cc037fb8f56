#include "graphkit/cli/npz.h"

#include <zip.h>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "graphkit/graph/formats/foreign.h"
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

absl::StatusOr<NamedArrays> DecodeNpz(absl::string_view content) {
  zip_source_t* source = zip_source_buffer_create(content.data(), content.size(), 0, nullptr);
  const std::unique_ptr<zip_t, decltype(&zip_discard)> archive(
      zip_open_from_source(source, ZIP_RDONLY, nullptr), zip_discard);
  if (archive == nullptr) {
    zip_source_free(source);
    return Invalid("the archive is damaged or cut off");
  }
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

}  // namespace graphkit::cli
