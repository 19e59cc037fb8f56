#include "graphkit/cli/git.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <list>
#include <mutex>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "graphkit/graph/formats/protobuf/wire.h"
#include "graphkit/graph/formats/tensorflow/model_files.h"
#include "graphkit/kernels/base/file.h"

namespace graphkit::cli {
namespace {

namespace fs = std::filesystem;

// A private folder that is removed when the program ends.
absl::StatusOr<fs::path> MakeTemporaryFolder() {
  struct Folder {
    ~Folder() {
      std::error_code ignored;
      fs::remove_all(path, ignored);
    }
    fs::path path;
  };
  static std::list<Folder> folders;
  static std::mutex mutex;
  std::error_code error;
  std::string name = fs::temp_directory_path(error) / "graphdiff-XXXXXX";
  GRAPHKIT_REQUIRE(!error && mkdtemp(name.data()) != nullptr, "cannot make a temporary folder: ",
                   error ? error.message() : std::strerror(errno));
  const std::lock_guard lock(mutex);
  return folders.emplace_back().path = name;
}

class Git {
 public:
  explicit Git(fs::path scratch) : scratch_(std::move(scratch)) {}

  // Its standard output goes to `out`. The error is what it printed.
  absl::Status Run(std::vector<std::string> words, const fs::path& out) const {
    const fs::path errors = scratch_ / "errors";
    words.insert(words.begin(), {"git", "--literal-pathspecs"});
    std::vector<char*> argv;
    argv.reserve(words.size() + 1);
    for (std::string& word : words) argv.push_back(word.data());
    argv.push_back(nullptr);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, out.c_str(),
                                     O_WRONLY | O_CREAT | O_TRUNC, 0600);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, errors.c_str(),
                                     O_WRONLY | O_CREAT | O_TRUNC, 0600);
    pid_t child = 0;
    const int error = posix_spawnp(&child, "git", &actions, nullptr, argv.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    GRAPHKIT_REQUIRE(error == 0,
                     "there is no such file, and git cannot be run: ", std::strerror(error));
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    if (status == 0) return absl::OkStatus();
    GRAPHKIT_ASSIGN_OR_RETURN(const Bytes message, ReadFile(errors));
    return NotFound("there is no such file, and git says: ",
                    Printable(absl::StripAsciiWhitespace(message.view)));
  }

  absl::StatusOr<std::string> Read(std::vector<std::string> words) const {
    GRAPHKIT_RETURN_IF_ERROR(Run(std::move(words), scratch_ / "answer"));
    GRAPHKIT_ASSIGN_OR_RETURN(const Bytes answer, ReadFile(scratch_ / "answer"));
    return std::string(answer.view);
  }

 private:
  const fs::path scratch_;
};

// Whether a model at `path` needs the file. Both are from the top of the repository.
bool IsPartOf(const std::string& file, const fs::path& path) {
  const auto is_at = [&](const fs::path& place) {
    return file == place || absl::StartsWith(file, place.string() + "/");
  };
  if (path == "." || is_at(path)) return true;
  if (path.stem() == "saved_model" && path.has_extension())
    return std::ranges::any_of(kSavedModelParts,
                               [&](const char* part) { return is_at(path.parent_path() / part); });
  // The files of a checkpoint have one prefix.
  const bool has_suffix = path.extension() == ".meta" || path.extension() == ".index";
  const std::string prefix = has_suffix ? fs::path(path).replace_extension() : path;
  return file == prefix + ".index" || absl::StartsWith(file, prefix + ".data-");
}

// The files that an ONNX model seems to name as its external data. Loading it checks them.
absl::StatusOr<std::set<fs::path>> DataFilesOf(const fs::path& model) {
  constexpr absl::string_view kKey = "\n\x08location\x12";
  GRAPHKIT_ASSIGN_OR_RETURN(const Bytes content, ReadFile(model));
  std::set<fs::path> files;
  for (size_t at = 0; (at = content.view.find(kKey, at)) != absl::string_view::npos; ++at)
    files.insert(fs::path(std::string(PeekField(content.view.substr(at), 2).value_or("")))
                     .lexically_normal());
  return files;
}

// Returns whether there was anything to copy.
absl::StatusOr<bool> Copy(const Git& git, const std::string& top, const std::string& revision,
                          const fs::path& path, const fs::path& to) {
  if (path.is_absolute() || *path.begin() == "..") return false;
  const std::string folder = path.has_parent_path() ? path.parent_path() : ".";
  GRAPHKIT_ASSIGN_OR_RETURN(const std::string tree,
                            git.Read({"-C", top, "ls-tree", "-r", "-z", revision, "--", folder}));
  bool any = false;
  const auto copy_those =
      [&](absl::FunctionRef<bool(const std::string&)> is_wanted) -> absl::Status {
    for (const absl::string_view line : absl::StrSplit(tree, '\0', absl::SkipEmpty())) {
      // "MODE TYPE HASH<tab>PATH"
      const std::string file(line.substr(line.find('\t') + 1));
      if (!is_wanted(file)) continue;
      GRAPHKIT_REQUIRE(absl::StartsWith(line, "100") && fs::path(file).is_relative() &&
                           std::ranges::count(fs::path(file), "..") == 0,
                       Quote(file), " is a link or a submodule, and not a file");
      std::error_code error;
      fs::create_directories((to / file).parent_path(), error);
      if (error) return FileError(to / file, error);
      GRAPHKIT_RETURN_IF_ERROR(
          git.Run({"-C", top, "cat-file", "--filters", Cat(revision, ":", file)}, to / file));
      any = true;
    }
    return absl::OkStatus();
  };
  GRAPHKIT_RETURN_IF_ERROR(
      copy_those([&](const std::string& file) { return IsPartOf(file, path); }));
  if (!any || path.extension() != ".onnx") return any;
  GRAPHKIT_ASSIGN_OR_RETURN(const std::set<fs::path> data, DataFilesOf(to / path));
  GRAPHKIT_RETURN_IF_ERROR(copy_those(
      [&](const fs::path& file) { return data.contains(file.lexically_relative(folder)); }));
  return true;
}

}  // namespace

bool IsGitPath(const std::string& name) {
  const size_t colon = name.find(':');
  std::error_code ignored;
  return colon != std::string::npos && colon > 0 && name[0] != '-' && name[0] != '/' &&
         name[0] != '.' && !absl::StrContains(name, "://") && !fs::exists(name, ignored) &&
         !fs::exists(name + ".index", ignored);
}

absl::StatusOr<fs::path> CopyFromGit(const std::string& name) {
  const std::string revision = name.substr(0, name.find(':'));
  const fs::path path = name.substr(revision.size() + 1);
  GRAPHKIT_ASSIGN_OR_RETURN(const fs::path scratch, MakeTemporaryFolder());
  const Git git(scratch);
  GRAPHKIT_ASSIGN_OR_RETURN(const std::string top, git.Read({"rev-parse", "--show-toplevel"}));
  GRAPHKIT_ASSIGN_OR_RETURN(const std::string here, git.Read({"rev-parse", "--show-prefix"}));
  for (const fs::path base : {std::string(absl::StripSuffix(here, "\n")), std::string()}) {
    fs::path wanted = ("." / base / path).lexically_normal();
    if (!wanted.has_filename()) wanted = wanted.parent_path();
    GRAPHKIT_ASSIGN_OR_RETURN(const bool found, Copy(git, std::string(absl::StripSuffix(top, "\n")),
                                                     revision, wanted, scratch / "tree"));
    if (found) return scratch / "tree" / wanted;
  }
  return NotFound("there is no such file, neither on the disk nor in the revision ",
                  Quote(revision));
}

}  // namespace graphkit::cli
