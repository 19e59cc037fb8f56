#include "graphkit/testing/detail/source_file.h"

#include <algorithm>
#include <iostream>
#include <map>
#include <mutex>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "graphkit/kernels/base/file.h"

namespace graphkit::test::internal {
namespace {

namespace fs = std::filesystem;
constexpr size_t kNowhere = absl::string_view::npos;

fs::path Program() {
  std::error_code ignored;
  return fs::read_symlink("/proc/self/exe", ignored);
}

// Takes one literal off the front of `rest`, and gives its value.
std::optional<std::string> ConsumeLiteral(absl::string_view& rest) {
  if (absl::StartsWith(rest, "R\"")) {
    const size_t open = rest.find('(');
    const std::string closing = Cat(")", rest.substr(2, open - 2), "\"");
    const size_t close = rest.find(closing, open);
    if (close == kNowhere) return std::nullopt;
    const absl::string_view content = rest.substr(open + 1, close - open - 1);
    rest.remove_prefix(close + closing.size());
    return absl::StrReplaceAll(content, {{"\r\n", "\n"}});
  }
  if (!absl::StartsWith(rest, "\"")) return std::nullopt;
  size_t close = 1;
  while (close < rest.size() && rest[close] != '"') close += rest[close] == '\\' ? 2 : 1;
  std::string value;
  if (close >= rest.size() || !absl::CUnescape(rest.substr(1, close - 1), &value))
    return std::nullopt;
  rest.remove_prefix(close + 1);
  return value;
}

// Takes one token off the front of `rest`, or as much of one as matters here.
void Skip(absl::string_view& rest) {
  if (ConsumeLiteral(rest)) return;
  size_t size = 1;
  if (absl::StartsWith(rest, "//")) size = rest.find('\n');
  if (absl::StartsWith(rest, "/*")) size = std::min(rest.find("*/"), rest.size()) + 2;
  if (absl::StartsWith(rest, "'\"'")) size = 3;
  if (absl::StartsWith(rest, "'\\\"'")) size = 4;
  rest.remove_prefix(std::min(size, rest.size()));
}

// The file as it was compiled, and what has been asked of it since.
struct Source {
  std::string text;
  std::map<Literal, std::pair<std::string, bool>> values;  // With whether it is a new one.
};

absl::StatusOr<Source> ReadSource(const fs::path& path) {
  std::error_code ignored;
  GRAPHKIT_REQUIRE(fs::last_write_time(path, ignored) <= fs::last_write_time(Program(), ignored),
                   DisplayName(path), " has changed since the test was built: build it again");
  GRAPHKIT_ASSIGN_OR_RETURN(const Bytes bytes, ReadFile(path));
  return Source{.text = std::string(bytes.view)};
}

std::string Edited(const Source& source) {
  const bool has_crlf = absl::StrContains(source.text, "\r\n");
  std::string text;
  size_t done = 0;
  for (const auto& [literal, value] : source.values) {
    if (!value.second) continue;
    text += source.text.substr(done, literal.begin - done);
    text += absl::StrReplaceAll(ToLiteral(value.first), {{"\n", has_crlf ? "\r\n" : "\n"}});
    done = literal.end;
  }
  return text + source.text.substr(done);
}

}  // namespace

// A relative name starts from where the compiler ran, which is at or above the program.
absl::StatusOr<fs::path> FindSource(Location location) {
  const fs::path name = location.file_name();
  std::error_code ignored;
  for (fs::path folder = Program(); folder.has_relative_path();) {
    folder = folder.parent_path();
    if (fs::is_regular_file(folder / name, ignored)) return fs::canonical(folder / name, ignored);
  }
  if (fs::is_regular_file(name, ignored)) return fs::canonical(name, ignored);
  return NotFound("cannot find the test's source, ", DisplayName(name));
}

absl::StatusOr<Literal> FindLiteral(absl::string_view source, int64_t line,
                                    absl::string_view function, absl::string_view value) {
  const auto offset = [&](absl::string_view rest) { return source.size() - rest.size(); };
  const std::string call = Cat(function, "(");
  std::vector<Literal> found;  // In the current statement.
  for (absl::string_view rest = source; !rest.empty();) {
    if (absl::ConsumePrefix(&rest, call)) {
      rest = absl::StripLeadingAsciiWhitespace(rest);
      Literal literal = {.begin = offset(rest)};
      std::string content;
      while (const std::optional<std::string> part = ConsumeLiteral(rest)) {
        content += *part;
        literal.end = offset(rest);
        rest = absl::StripLeadingAsciiWhitespace(rest);
      }
      if (literal.end != 0 && content == value && absl::StartsWith(rest, ")"))
        found.push_back(literal);
      continue;
    }
    if (rest.front() == ';' && !found.empty()) {
      if (1 + std::count(source.begin(), rest.begin(), '\n') >= line) break;
      found.clear();
    }
    Skip(rest);
  }
  GRAPHKIT_REQUIRE(!found.empty(), "the argument of ", function, " is not a string literal");
  GRAPHKIT_REQUIRE(found.size() == 1, "two calls of ", function,
                   " in one statement expect the same text");
  return found[0];
}

std::string ToLiteral(absl::string_view value) {
  const std::string lines = absl::StrReplaceAll(value, {{"\n", " "}});
  if (Printable(lines) != lines) return Cat("\"", absl::CEscape(value), "\"");
  if (value.find_first_of("\"\\\n") == kNowhere) return Cat("\"", value, "\"");
  std::string delimiter;
  while (absl::StrContains(value, Cat(")", delimiter, "\""))) delimiter += "x";
  return Cat("R\"", delimiter, "(", value, ")", delimiter, "\"");
}

absl::Status RewriteLiteral(Location location, absl::string_view function,
                            absl::string_view old_value, absl::string_view new_value) {
  static std::mutex mutex;
  static std::map<fs::path, Source> sources;
  const std::lock_guard lock(mutex);
  GRAPHKIT_ASSIGN_OR_RETURN(const fs::path path, FindSource(location));
  if (!sources.contains(path)) {
    GRAPHKIT_ASSIGN_OR_RETURN(Source source, ReadSource(path));
    sources[path] = std::move(source);
  }
  Source& source = sources[path];
  GRAPHKIT_ASSIGN_OR_RETURN(const Literal literal,
                            FindLiteral(source.text, location.line(), function, old_value));
  const auto [entry, is_first] =
      source.values.try_emplace(literal, std::string(new_value), new_value != old_value);
  GRAPHKIT_REQUIRE(entry->second.first == new_value, "it cannot be both ",
                   Quote(entry->second.first), " and ", Quote(new_value));
  if (!is_first || new_value == old_value) return absl::OkStatus();
  std::cout << "Rewrote " << DisplayName(path) << ":" << location.line() << "\n";
  return WriteFile(path, Edited(source));
}

}  // namespace graphkit::test::internal
