#include "graphkit/graph/formats/unwrap.h"

#include <filesystem>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "graphkit/graph/formats/protobuf/serialize.h"
#include "isa-l/igzip_lib.h"

namespace graphkit {
namespace {

constexpr absl::string_view kGzipMagic = "\x1f\x8b";

// A file may have several members, one after the other, and then zeros.
absl::Status Inflate(absl::string_view rest, int wrapper,
                     absl::FunctionRef<void(absl::string_view)> take) {
  const auto state = std::make_unique<inflate_state>();
  std::vector<char> piece(1 << 18);
  int64_t total = 0;
  for (bool is_first = true; is_first || absl::StartsWith(rest, kGzipMagic); is_first = false) {
    isal_inflate_init(state.get());
    state->crc_flag = wrapper;
    state->next_in = reinterpret_cast<uint8_t*>(const_cast<char*>(rest.data()));
    state->avail_in = rest.size();
    while (state->block_state != ISAL_BLOCK_FINISH) {
      state->next_out = reinterpret_cast<uint8_t*>(piece.data());
      state->avail_out = piece.size();
      GRAPHKIT_REQUIRE(isal_inflate(state.get()) == ISAL_DECOMP_OK, "the gzip data is damaged");
      GRAPHKIT_REQUIRE(state->block_state == ISAL_BLOCK_FINISH || state->avail_out == 0,
                       "the gzip data is cut off");
      const absl::string_view made(piece.data(), piece.size() - state->avail_out);
      total += std::ssize(made);
      GRAPHKIT_REQUIRE(total <= kMaxMessageBytes, "the gzip data expands to over 2 GiB");
      take(made);
    }
    rest.remove_prefix(rest.size() - state->avail_in);
  }
  GRAPHKIT_REQUIRE(rest.find_first_not_of('\0') == rest.npos,
                   "something else follows the gzip data");
  return absl::OkStatus();
}

// It counts first, so that a bomb is refused before it takes any memory.
absl::StatusOr<Bytes> Decompress(absl::string_view compressed, int wrapper) {
  size_t size = 0;
  GRAPHKIT_RETURN_IF_ERROR(
      Inflate(compressed, wrapper, [&](absl::string_view piece) { size += piece.size(); }));
  std::string content;
  content.reserve(size);
  GRAPHKIT_RETURN_IF_ERROR(Inflate(compressed, wrapper, [&](absl::string_view piece) {
    content.append(piece.data(), piece.size());
  }));
  return Bytes::Own(std::move(content));
}

// If it is UTF-16, which byte of each pair is the low one. Without a mark, it must start in ASCII.
std::optional<size_t> LowByteOfUtf16(absl::string_view text) {
  const auto is_ascii = [](char c) { return absl::ascii_isgraph(c) || absl::ascii_isspace(c); };
  for (const size_t low : {0, 1}) {
    if (absl::StartsWith(text, low == 0 ? "\xff\xfe" : "\xfe\xff") ||
        (text.size() >= 4 && is_ascii(text[low]) && is_ascii(text[2 + low]) && text[1 - low] == 0 &&
         text[3 - low] == 0))
      return low;
  }
  return std::nullopt;
}

absl::StatusOr<Bytes> FromUtf16(absl::string_view text, size_t low) {
  GRAPHKIT_REQUIRE(text.size() % 2 == 0, "the UTF-16 text is cut off");
  std::u16string units(text.size() / 2, 0);
  for (size_t i = 0; i < units.size(); ++i)
    units[i] = static_cast<uint8_t>(text[2 * i + low]) | static_cast<uint8_t>(text[2 * i + 1 - low])
                                                             << 8;
  GRAPHKIT_REQUIRE(
      std::ranges::none_of(units, [](char16_t c) { return c < ' ' && !absl::ascii_isspace(c); }),
      "binary data that was saved as UTF-16 text, as PowerShell's > does; "
      "that loses bytes, so copy the file again");
  try {
    // This is the standard library's one conversion that is not deprecated.
    return Bytes::Own(std::filesystem::path(units).string());
  } catch (const std::system_error&) {
    return Invalid("the UTF-16 text is damaged");
  }
}

}  // namespace

absl::StatusOr<Bytes> Unwrap(Bytes content) {
  GRAPHKIT_REQUIRE(std::ssize(content.view) <= kMaxMessageBytes,
                   "files over 2 GiB are not supported");
  if (absl::StartsWith(content.view, kGzipMagic)) {
    GRAPHKIT_ASSIGN_OR_RETURN(content, Decompress(content.view, ISAL_GZIP));
  }
  if (const std::optional<size_t> low = LowByteOfUtf16(content.view)) {
    GRAPHKIT_ASSIGN_OR_RETURN(content, FromUtf16(content.view, *low));
    GRAPHKIT_REQUIRE(std::ssize(content.view) <= kMaxMessageBytes,
                     "the text is over 2 GiB as UTF-8");
  }
  absl::ConsumePrefix(&content.view, "\xef\xbb\xbf");
  return content;
}

std::optional<Bytes> InflateZlib(absl::string_view content) {
  if (!absl::StartsWith(content, "x") || std::ssize(content) > kMaxMessageBytes)
    return std::nullopt;
  absl::StatusOr<Bytes> plain = Decompress(content, ISAL_ZLIB);
  return plain.ok() ? std::optional(*std::move(plain)) : std::nullopt;
}

}  // namespace graphkit
