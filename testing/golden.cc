#include "graphkit/testing/golden.h"

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <mutex>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "graphkit/graph/model/save.h"
#include "graphkit/kernels/base/file.h"
#include "graphkit/kernels/tensor/npy.h"
#include "graphkit/testing/detail/source_file.h"
#include "re2/re2.h"

namespace graphkit::test {
namespace {

namespace fs = std::filesystem;
using internal::Verdict;

constexpr absl::string_view kAdvice = "GRAPHKIT_UPDATE_GOLDENS=1";

bool IsUpdating() {
  const char* value = std::getenv("GRAPHKIT_UPDATE_GOLDENS");
  return value != nullptr && *value != '\0' && absl::string_view(value) != "0";
}

// The lines between the start and the end that the two have in common.
Verdict CompareText(absl::string_view actual, absl::string_view expected) {
  if (actual == expected) return {.matches = true};
  const std::vector<absl::string_view> got = absl::StrSplit(actual, '\n');
  const std::vector<absl::string_view> wanted = absl::StrSplit(expected, '\n');
  const auto first = std::ranges::mismatch(got, wanted).in1 - got.begin();
  const auto last =
      std::mismatch(got.rbegin(), got.rend() - first, wanted.rbegin(), wanted.rend() - first)
          .first -
      got.rbegin();
  const auto list = [&](const char* sign, const std::vector<absl::string_view>& lines) {
    constexpr int64_t kListed = 20;
    const int64_t count = std::ssize(lines) - last - first;
    std::string text;
    for (int64_t i = 0; i < std::min(count, kListed); ++i) text += sign + Quote(lines[first + i]);
    return count > kListed ? Cat(text, sign, "... and ", count - kListed, " more") : text;
  };
  return {.why = Cat("which differs from line ", first + 1, " on:", list("\n  - ", wanted),
                     list("\n  + ", got))};
}

std::string WithPlainLineEnds(absl::string_view text) {
  return absl::StrReplaceAll(absl::StripPrefix(text, "\xEF\xBB\xBF"), {{"\r\n", "\n"}});
}

absl::StatusOr<fs::path> GoldenPath(const std::string& name, absl::string_view extension,
                                    Location location) {
  GRAPHKIT_ASSIGN_OR_RETURN(const fs::path source, internal::FindSource(location));
  if (absl::StrContains(name, '/')) return (source.parent_path() / name).lexically_normal();
  const ::testing::TestInfo* test = ::testing::UnitTest::GetInstance()->current_test_info();
  GRAPHKIT_REQUIRE(test != nullptr, "no test is running to name a golden file after");
  // A GRAPHKIT_TEST's mode is left out, but not the index of a TEST_P.
  const std::string own = test->name();
  const std::string stem = test->value_param() != nullptr ? own : own.substr(0, own.find('/'));
  const std::string file =
      Cat(test->test_suite_name(), ".", stem, name.empty() ? "" : ".", name, extension);
  return source.parent_path() / "goldens" / absl::StrReplaceAll(file, {{"/", "."}});
}

internal::Description DescriptionOf(const absl::StatusOr<fs::path>& path) {
  const std::string file = "the golden file " + (path.ok() ? DisplayName(*path) : "");
  return {.yes = "matches " + file, .no = "does not match " + file};
}

// One kind of golden file.
template <typename Subject>
struct Format {
  absl::string_view extension;
  std::function<absl::StatusOr<std::string>(const Subject&)> encode;
  std::function<absl::StatusOr<Verdict>(const Subject&, const fs::path&)> compare;
};

// A file is rewritten only by the first check of it, so that a later one cannot undo that unseen.
bool IsFirstCheck(const fs::path& path) {
  static std::mutex mutex;
  static std::set<fs::path> checked;
  const std::lock_guard lock(mutex);
  return checked.insert(path).second;
}

template <typename Subject>
internal::MatcherOf<Subject> Golden(const Format<Subject>& format, const std::string& name,
                                    Location location) {
  const absl::StatusOr<fs::path> path = GoldenPath(name, format.extension, location);
  const auto check = [=](const Subject& actual) -> absl::StatusOr<Verdict> {
    GRAPHKIT_RETURN_IF_ERROR(path.status());
    const bool may_write = IsUpdating() && IsFirstCheck(*path);
    std::error_code error;
    GRAPHKIT_REQUIRE(may_write || fs::exists(*path, error), "there is no golden file ",
                     DisplayName(*path), "; ", kAdvice, " makes it");
    absl::StatusOr<Verdict> verdict = format.compare(actual, *path);
    if (verdict.ok() && verdict->matches) return verdict;
    if (!may_write) {
      GRAPHKIT_RETURN_IF_ERROR(verdict.status());
      verdict->why += IsUpdating() ? "\nAn earlier check wants the file as it is: give this a name."
                                   : Cat("\nIf that is right, ", kAdvice, " records it.");
      return verdict;
    }
    GRAPHKIT_ASSIGN_OR_RETURN(const std::string content, format.encode(actual));
    fs::create_directories(path->parent_path(), error);
    GRAPHKIT_RETURN_IF_ERROR(WriteFile(*path, content));
    std::cout << "Rewrote " << DisplayName(*path) << "\n";
    return Verdict{.matches = true};
  };
  return {DescriptionOf(path), check, location};
}

template <typename Subject, typename Render>
Format<Subject> TextFormat(Render render) {
  const auto compare = [render](const Subject& actual,
                                const fs::path& path) -> absl::StatusOr<Verdict> {
    GRAPHKIT_ASSIGN_OR_RETURN(const std::string text, absl::StatusOr<std::string>(render(actual)));
    GRAPHKIT_ASSIGN_OR_RETURN(const Bytes golden, ReadFile(path));
    // Editors add a last line end.
    return CompareText(absl::StripSuffix(WithPlainLineEnds(text), "\n"),
                       absl::StripSuffix(WithPlainLineEnds(golden.view), "\n"));
  };
  return {.extension = ".txt", .encode = render, .compare = compare};
}

}  // namespace

GoldenTextMatcher MatchesGoldenText(const std::string& name, Location location) {
  return Golden(TextFormat<std::string>([](const std::string& text) { return text; }), name,
                location);
}

StatusMatcher MatchesGoldenError(const std::string& name, Location location) {
  const auto render = [](const internal::StatusSubject& actual) -> absl::StatusOr<std::string> {
    GRAPHKIT_REQUIRE(!actual.status.ok(), "there is no error");
    std::string message(actual.status.message());
    RE2::Replace(&message, R"(^[^:\n]+\.(?:cc|cpp|cxx|h|hpp):\d+: )", "");
    return Cat(absl::StatusCodeToString(actual.status.code()), ": ", message, "\n");
  };
  return Golden(TextFormat<internal::StatusSubject>(render), name, location);
}

GraphMatcher MatchesGoldenGraph(const std::string& name, const DiffOptions& options,
                                Location location) {
  DiffOptions rules = options;
  if (rules.scope == DiffOptions::Scope::kEverything) rules.scope = DiffOptions::Scope::kGraphFile;
  const auto compare = [rules](const AnyGraph& actual, const fs::path& path) {
    return EqualsGraph(Model::Load(path), rules).Judge(actual);
  };
  const auto stored_as = [&](absl::string_view extension, Encoding encoding) {
    const auto encode = [encoding](const AnyGraph& actual) {
      return Serialize(*actual.model(), encoding);
    };
    return Golden<AnyGraph>({.extension = extension, .encode = encode, .compare = compare}, name,
                            location);
  };
  const auto check = [text = stored_as(".pbtxt", Encoding::kText),
                      onnx = stored_as(".onnx", Encoding::kBinary),
                      tflite = stored_as(".tflite", Encoding::kBinary)](
                         const AnyGraph& actual) -> absl::StatusOr<Verdict> {
    GRAPHKIT_RETURN_IF_ERROR(actual.model().status(), "the actual graph");
    const ModelKind kind = actual.model()->kind();
    return (IsTensorFlow(kind) ? text : kind == ModelKind::kOnnx ? onnx : tflite).Judge(actual);
  };
  return {DescriptionOf(GoldenPath(name, ".*", location)), check, location};
}

TensorMatcher MatchesGoldenTensor(const std::string& name, const Tolerance& tolerance,
                                  Location location) {
  using internal::TensorSubject;
  const auto encode = [](const TensorSubject& actual) -> absl::StatusOr<std::string> {
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor value, actual.Elements());
    return EncodeNpy(value);
  };
  const auto compare = [tolerance](const TensorSubject& actual,
                                   const fs::path& path) -> absl::StatusOr<Verdict> {
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor golden, LoadNpy(path));
    return TensorNear(golden, tolerance).Judge(actual);
  };
  return Golden<TensorSubject>({.extension = ".npy", .encode = encode, .compare = compare}, name,
                               location);
}

GoldenTextMatcher MatchesInline(const std::string& expected, Location location) {
  const auto check = [=](const std::string& actual) -> absl::StatusOr<Verdict> {
    Verdict verdict = CompareText(actual, expected);
    if (IsUpdating()) {
      GRAPHKIT_RETURN_IF_ERROR(
          internal::RewriteLiteral(location, "MatchesInline", expected, actual));
      return Verdict{.matches = true};
    }
    if (!verdict.matches) verdict.why += Cat("\nIf that is right, ", kAdvice, " records it.");
    return verdict;
  };
  return {{.yes = "is " + Quote(expected), .no = "is not " + Quote(expected)}, check, location};
}

}  // namespace graphkit::test
