#include "graphkit/kernels/tensor/npy.h"

#include <array>
#include <bit>
#include <istream>
#include <numeric>
#include <ostream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "graphkit/kernels/base/file.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/memory.h"
#include "graphkit/kernels/tensor/npy_rows.h"

namespace graphkit {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr absl::string_view kMagic = "\x93NUMPY";

constexpr auto kTypeCodes = std::to_array<std::pair<absl::string_view, DType>>({
    {"f2", DType::kFloat16},
    {"f4", DType::kFloat32},
    {"f8", DType::kFloat64},
    {"i1", DType::kInt8},
    {"i2", DType::kInt16},
    {"i4", DType::kInt32},
    {"i8", DType::kInt64},
    {"u1", DType::kUInt8},
    {"u2", DType::kUInt16},
    {"u4", DType::kUInt32},
    {"u8", DType::kUInt64},
    {"b1", DType::kBool},
    {"c8", DType::kComplex64},
    {"c16", DType::kComplex128},
});

struct Header {
  DType dtype = DType::kInvalid;
  int64_t width = 0;
  bool big_endian = false;
  bool is_unicode = false;  // Its strings are UTF-32.
  bool fortran_order = false;
  Dims dims;
};

// The header is a Python dict literal. Returns the text from the value of `key` onwards.
absl::string_view ValueOf(absl::string_view dict, absl::string_view key) {
  const size_t colon = dict.find(':', std::min(dict.find(key), dict.size()));
  return colon == dict.npos ? "" : absl::StripLeadingAsciiWhitespace(dict.substr(colon + 1));
}

absl::Status ParseType(absl::string_view value, Header& header) {
  GRAPHKIT_REQUIRE(absl::ConsumePrefix(&value, "'") || absl::ConsumePrefix(&value, "\""),
                   "the header gives no plain dtype; structured arrays are not supported");
  const absl::string_view descr = value.substr(0, value.find_first_of("'\""));
  absl::string_view code = descr.substr(std::min(descr.find_first_not_of("<>|="), descr.size()));
  header.big_endian = absl::StartsWith(descr, ">");
  for (const auto& [known, dtype] : kTypeCodes) {
    if (code != known) continue;
    header.dtype = dtype;
    header.width = SizeOf(dtype);
    return absl::OkStatus();
  }
  header.dtype = DType::kString;
  header.is_unicode = absl::ConsumePrefix(&code, "U");
  GRAPHKIT_REQUIRE(
      (header.is_unicode || absl::ConsumePrefix(&code, "S")) &&
          absl::SimpleAtoi(code, &header.width) && header.width >= 0,
      "NumPy's dtype ", Quote(descr), " is not supported",
      absl::StartsWith(code, "O") ? "; save array.astype(str), or array.astype(bytes)" : "");
  if (header.is_unicode) header.width = MultiplySizes(header.width, sizeof(char32_t));
  return absl::OkStatus();
}

absl::StatusOr<Header> ParseHeader(absl::string_view dict) {
  Header header;
  GRAPHKIT_RETURN_IF_ERROR(ParseType(ValueOf(dict, "descr"), header));
  const absl::string_view order = ValueOf(dict, "fortran_order");
  header.fortran_order = absl::StartsWith(order, "True");
  absl::string_view tuple = ValueOf(dict, "shape");
  GRAPHKIT_REQUIRE((header.fortran_order || absl::StartsWith(order, "False")) &&
                       absl::ConsumePrefix(&tuple, "(") && absl::StrContains(tuple, ')'),
                   "the header is damaged");
  for (const absl::string_view size :
       absl::StrSplit(tuple.substr(0, tuple.find(')')), ',', absl::SkipWhitespace())) {
    // Python 2 wrote long integers as 3L.
    GRAPHKIT_REQUIRE(absl::SimpleAtoi(absl::StripSuffix(size, "L"), &header.dims.emplace_back()),
                     "the header's shape is damaged");
  }
  GRAPHKIT_RETURN_IF_ERROR(Shape(header.dims).Validate());
  return header;
}

// `rest` follows the magic, and has at least 6 bytes. Returns where the header's text starts in it,
// and its length.
std::pair<size_t, size_t> HeaderExtent(absl::string_view rest) {
  const size_t start = rest[0] == 1 ? 4 : 6;
  size_t length = 0;
  for (size_t i = start - 1; i >= 2; --i) length = length << 8 | static_cast<uint8_t>(rest[i]);
  return {start, length};
}

// Stops early at the end of the stream. It goes in steps, since a damaged header can promise
// anything.
void ReadUpTo(std::istream& stream, size_t size, std::string& bytes) {
  constexpr size_t kStep = 1 << 20;
  while (bytes.size() < size && stream.good()) {
    const size_t start = bytes.size();
    bytes.resize(std::min(size, start + kStep));
    stream.read(&bytes[start], static_cast<std::streamsize>(bytes.size() - start));
    bytes.resize(start + stream.gcount());
  }
}

// Removes the magic, the version and the header from `bytes`, and returns the header's text.
absl::StatusOr<absl::string_view> ConsumeHeader(absl::string_view& bytes) {
  GRAPHKIT_REQUIRE(!bytes.empty(), "the file is empty");
  GRAPHKIT_REQUIRE(absl::ConsumePrefix(&bytes, kMagic), "not a .npy file");
  GRAPHKIT_REQUIRE(bytes.size() >= 6, "the file is cut off in its header");
  const int version = static_cast<uint8_t>(bytes[0]);
  GRAPHKIT_REQUIRE(version >= 1 && version <= 3, ".npy version ", version, " is not supported");
  const auto [start, length] = HeaderExtent(bytes);
  GRAPHKIT_REQUIRE(length <= bytes.size() - start, "the file is cut off in its header");
  const absl::string_view dict = bytes.substr(start, length);
  bytes.remove_prefix(start + length);
  return dict;
}

// Leaves what it read in `bytes`.
absl::StatusOr<Header> ReadHeader(std::istream& stream, std::string& bytes) {
  constexpr size_t kFixedPart = kMagic.size() + 6;
  ReadUpTo(stream, kFixedPart, bytes);
  if (bytes.size() == kFixedPart && absl::StartsWith(bytes, kMagic)) {
    const auto [start, length] = HeaderExtent(absl::string_view(bytes).substr(kMagic.size()));
    ReadUpTo(stream, kMagic.size() + start + length, bytes);
  }
  absl::string_view rest = bytes;
  GRAPHKIT_ASSIGN_OR_RETURN(const absl::string_view dict, ConsumeHeader(rest));
  return ParseHeader(dict);
}

absl::StatusOr<std::string> FromUtf32(absl::string_view bytes, bool big_endian) {
  std::u32string characters(bytes.size() / sizeof(char32_t), 0);
  for (size_t i = 0; i < bytes.size(); ++i)
    characters[i / 4] |= char32_t{static_cast<uint8_t>(bytes[i])}
                         << 8 * (big_endian ? 3 - i % 4 : i % 4);
  characters.resize(characters.find_last_not_of(U'\0') + 1);
  try {
    // This is the standard library's one conversion that is not deprecated.
    return std::filesystem::path(characters).string();
  } catch (const std::system_error&) {
    return Invalid("a string holds something that is not a character");
  }
}

absl::StatusOr<Tensor> DecodeElements(const Header& header, const Shape& shape,
                                      const Bytes& bytes) {
  if (header.dtype == DType::kString) {
    GRAPHKIT_ASSIGN_OR_RETURN(Tensor strings, Tensor::Allocate(DType::kString, shape));
    size_t offset = 0;
    for (std::string& text : strings.mutable_data<std::string>()) {
      const absl::string_view padded = bytes.view.substr(offset, header.width);
      GRAPHKIT_ASSIGN_OR_RETURN(
          text, header.is_unicode
                    ? FromUtf32(padded, header.big_endian)
                    : std::string(padded.substr(0, padded.find_last_not_of('\0') + 1)));
      offset += header.width;
    }
    return strings;
  }
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor view, ViewElements({header.dtype, shape}, bytes));
  view = view.Reshape(shape);
  if (!header.big_endian) return view;

  GRAPHKIT_ASSIGN_OR_RETURN(Tensor swapped, view.Clone());
  const int64_t word = IsComplex(header.dtype) ? header.width / 2 : header.width;
  std::byte* data = swapped.mutable_bytes();
  for (int64_t at = 0; at < swapped.byte_size(); at += word)
    std::reverse(data + at, data + at + word);
  return swapped;
}

std::string EncodeHeader(absl::string_view descr, const Shape& shape) {
  std::string dict = Cat("{'descr': '", descr, "', 'fortran_order': False, 'shape': (",
                         absl::StrJoin(shape.dims(), ", "), shape.rank() == 1 ? "," : "", "), }");
  constexpr int64_t kPrefixSize = 10;
  dict.resize(RoundUp(kPrefixSize + std::ssize(dict) + 1, kAlignment) - kPrefixSize, ' ');
  dict.back() = '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(dict.size()),
                                          static_cast<char>(dict.size() >> 8)};
  return Cat(kMagic, version_and_length, dict);
}

}  // namespace

absl::StatusOr<Tensor> DecodeNpy(const Bytes& bytes) {
  Bytes elements = bytes;
  GRAPHKIT_ASSIGN_OR_RETURN(const absl::string_view dict, ConsumeHeader(elements.view));
  GRAPHKIT_ASSIGN_OR_RETURN(const Header header, ParseHeader(dict));
  const Shape shape(header.dims);
  const int64_t needed = MultiplySizes(shape.num_elements(), header.width);
  GRAPHKIT_REQUIRE(needed <= std::ssize(elements.view), "the file is cut off: ", header.dtype,
                   shape, " needs ", Plural(needed, "byte"), ", and it has ",
                   FormatCount(std::ssize(elements.view)));
  elements.view = elements.view.substr(0, needed);

  // Fortran order is C order with the axes reversed.
  Dims order(shape.rank());
  std::iota(order.begin(), order.end(), 0);
  Dims stored = header.dims;
  if (header.fortran_order) {
    std::ranges::reverse(order);
    std::ranges::reverse(stored);
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor tensor, DecodeElements(header, stored, elements));
  return tensor.Permute(order).ContiguousOn(nullptr);
}

absl::StatusOr<Tensor> LoadNpy(const std::filesystem::path& path) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Bytes bytes, ReadFile(path));
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor tensor, DecodeNpy(bytes), DisplayName(path));
  return tensor;
}

absl::StatusOr<NpyRows> NpyRows::Open(std::istream& stream) {
  std::string bytes;
  GRAPHKIT_ASSIGN_OR_RETURN(const Header header, ReadHeader(stream, bytes));
  GRAPHKIT_REQUIRE(!header.dims.empty(), "it is a scalar, and so has no samples");
  const Shape row = Dims(header.dims.begin() + 1, header.dims.end());
  const int64_t size = MultiplySizes(row.num_elements(), header.width);
  if (header.fortran_order) {
    ReadUpTo(stream, bytes.size() + MultiplySizes(size, header.dims[0]), bytes);
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor all, DecodeNpy(Bytes::Own(std::move(bytes))));
    return NpyRows{header.dims[0], [all, row, at = int64_t{0}]() mutable {
                     return all.Slice(0, at++, 1).Reshape(row);
                   }};
  }
  return NpyRows{header.dims[0], [&stream, header, row, size]() -> absl::StatusOr<Tensor> {
                   std::string elements;
                   ReadUpTo(stream, size, elements);
                   GRAPHKIT_REQUIRE(std::ssize(elements) == size, "it is cut off or damaged");
                   return DecodeElements(header, row, Bytes::Own(std::move(elements)));
                 }};
}

absl::StatusOr<Tensor> ReadNpy(std::istream& stream) {
  std::string bytes;
  GRAPHKIT_ASSIGN_OR_RETURN(const Header header, ReadHeader(stream, bytes));
  ReadUpTo(stream, bytes.size() + MultiplySizes(Shape(header.dims).num_elements(), header.width),
           bytes);
  return DecodeNpy(Bytes::Own(std::move(bytes)));
}

absl::Status WriteNpy(const Tensor& tensor, std::ostream& stream) {
  GRAPHKIT_ASSIGN_OR_RETURN(const std::string content, EncodeNpy(tensor));
  stream.write(content.data(), std::ssize(content)).flush();
  return stream.good() ? absl::OkStatus()
                       : absl::DataLossError("the stream did not take the array");
}

absl::StatusOr<std::string> EncodeNpy(const Tensor& tensor) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor dense, tensor.ContiguousOn(nullptr));
  if (dense.dtype() == DType::kString) {
    size_t width = 1;
    for (const std::string& text : dense.data<std::string>()) width = std::max(width, text.size());
    std::string out = EncodeHeader(Cat("|S", width), dense.shape());
    for (const std::string& text : dense.data<std::string>()) {
      out.append(text).append(width - text.size(), '\0');
    }
    return out;
  }
  for (const auto& [code, dtype] : kTypeCodes) {
    if (dtype != StorageType(dense.dtype())) continue;
    std::string out = EncodeHeader(Cat(SizeOf(dtype) == 1 ? "|" : "<", code), dense.shape());
    out.append(reinterpret_cast<const char*>(dense.bytes()), dense.byte_size());
    return out;
  }
  return Unimplemented("NumPy has no ", dense.dtype());
}

absl::Status SaveNpy(const Tensor& tensor, const std::filesystem::path& path) {
  GRAPHKIT_ASSIGN_OR_RETURN(const std::string content, EncodeNpy(tensor), DisplayName(path));
  return WriteFile(path, content);
}

}  // namespace graphkit
