#include "graphkit/graph/formats/tensorflow/model_files.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "graphkit/graph/formats/tensorflow/saver.h"
#include "graphkit/kernels/base/file.h"
#include "re2/re2.h"

namespace graphkit {
namespace {

namespace fs = std::filesystem;

bool Exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

bool IsFolder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

fs::path IndexOf(const fs::path& prefix) { return prefix.string() + ".index"; }

std::optional<fs::path> SavedModelIn(const fs::path& folder) {
  for (const char* name : {"saved_model.pb", "saved_model.pbtxt"}) {
    if (Exists(folder / name)) return folder / name;
  }
  return std::nullopt;
}

// Orders names by the number at their end, so that 10 comes after 9.
std::tuple<size_t, std::string, std::string> ByFinalNumber(const fs::path& path) {
  const std::string name = path.filename();
  std::string number = name.substr(name.find_last_not_of("0123456789") + 1);
  number.erase(0, number.find_first_not_of('0'));
  return {number.size(), number, name};
}

// Both in ascending order.
struct Listing {
  std::vector<fs::path> versions;  // TensorFlow Serving names each version's folder by its number.
  std::vector<fs::path> checkpoints;
};

absl::StatusOr<Listing> List(const fs::path& folder) {
  Listing listing;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::end(entry);
       entry.increment(error)) {
    fs::path path = entry->path();
    if (std::ranges::all_of(path.filename().string(), absl::ascii_isdigit) && SavedModelIn(path))
      listing.versions.push_back(path);
    if (path.extension() == ".index") listing.checkpoints.push_back(path.replace_extension());
  }
  if (error) return FileError(folder, error);
  std::ranges::sort(listing.versions, {}, ByFinalNumber);
  std::ranges::sort(listing.checkpoints, {}, ByFinalNumber);
  return listing;
}

// The file called "checkpoint" says which is the latest. Only the last part of the path in it is
// used, since the folder may have moved, and no name in a file may lead anywhere else.
absl::StatusOr<fs::path> LatestCheckpoint(const fs::path& folder, const Listing& listing) {
  const fs::path state = folder / "checkpoint";
  if (!Exists(state) || IsFolder(state)) {
    GRAPHKIT_REQUIRE(listing.checkpoints.size() == 1, DisplayName(folder), ": has ",
                     listing.checkpoints.size(),
                     " checkpoints, and no file \"checkpoint\" to say which is the latest; name "
                     "one, such as ",
                     DisplayName(listing.checkpoints.back()));
    return listing.checkpoints[0];
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const Bytes text, ReadFile(state));
  static const RE2* const field =
      new RE2(R"re((?m)^\s*model_checkpoint_path\s*:\s*"((?:[^"\\]|\\.)*)")re", RE2::Latin1);
  std::string escaped;
  std::string path;
  GRAPHKIT_REQUIRE(RE2::PartialMatch(std::string(text.view), *field, &escaped) &&
                       absl::CUnescape(escaped, &path),
                   DisplayName(state),
                   ": does not say which checkpoint is the latest; name one, such as ",
                   DisplayName(listing.checkpoints.back()));
  fs::path prefix = folder / path.substr(path.find_last_of("/\\") + 1);
  if (std::ranges::count(listing.checkpoints, prefix) > 0) return prefix;
  return NotFound(DisplayName(state), ": the latest checkpoint is ", Quote(path),
                  ", which is not in the folder; name one that is, such as ",
                  DisplayName(listing.checkpoints.back()));
}

// Where a write to `path` can land: at the end of its links, or as seen from its folder. The two
// differ in a model whose files are links into a cache.
std::array<fs::path, 2> PlacesOf(const fs::path& path) {
  std::error_code ignored;
  const fs::path absolute = fs::absolute(path, ignored);
  return {fs::weakly_canonical(absolute, ignored),
          fs::weakly_canonical(absolute.parent_path(), ignored) / absolute.filename()};
}

bool IsWithin(const fs::path& path, const fs::path& part) {
  const fs::path whole = PlacesOf(part)[0];
  return !whole.empty() && std::ranges::any_of(PlacesOf(path), [&](const fs::path& place) {
    return std::ranges::mismatch(whole, place).in1 == whole.end();
  });
}

}  // namespace

absl::StatusOr<fs::path> FindGraphFile(const fs::path& path) {
  if (!Exists(path) && Exists(IndexOf(path))) return IndexOf(path);
  if (!IsFolder(path)) return path;
  if (const std::optional<fs::path> file = SavedModelIn(path)) return *file;
  GRAPHKIT_ASSIGN_OR_RETURN(const Listing listing, List(path));
  if (!listing.versions.empty()) {
    GRAPHKIT_REQUIRE(listing.versions.size() == 1, DisplayName(path), ": has ",
                     listing.versions.size(),
                     " versions of a model; name one, such as the highest, ",
                     DisplayName(listing.versions.back()));
    return *SavedModelIn(listing.versions[0]);
  }
  if (listing.checkpoints.empty()) {
    return NotFound(DisplayName(path),
                    ": a folder with no saved_model.pb or saved_model.pbtxt, and no checkpoint");
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const fs::path prefix, LatestCheckpoint(path, listing));
  const fs::path meta = prefix.string() + ".meta";
  return Exists(meta) ? meta : IndexOf(prefix);
}

absl::StatusOr<fs::path> FindCheckpoint(const fs::path& path) {
  if (!IsFolder(path) || Exists(IndexOf(path))) return path;
  GRAPHKIT_ASSIGN_OR_RETURN(const Listing listing, List(path));
  if (listing.checkpoints.empty())
    return NotFound(DisplayName(path), ": a folder with no checkpoint");
  return LatestCheckpoint(path, listing);
}

fs::path CheckpointPrefixOf(const Model& model) {
  fs::path file = model.path();
  if (file.empty() || model.kind() == ModelKind::kGraphDef) return {};
  if (model.kind() == ModelKind::kSavedModel) return file.parent_path() / "variables" / "variables";
  if (file.extension() == ".gz") file.replace_extension();
  return file.replace_extension();
}

absl::StatusOr<std::map<std::string, Bytes>> ReadAssetFiles(const Model& model) {
  std::map<std::string, Bytes> assets;
  if (model.kind() != ModelKind::kSavedModel) return assets;
  // The folders are listed, so no name in the model can lead anywhere else.
  for (const char* name : {"assets", "assets.extra"}) {
    const fs::path folder = model.path().parent_path() / name;
    std::error_code error;
    if (!fs::is_directory(folder, error)) continue;
    for (fs::recursive_directory_iterator file(folder, error); !error && file != fs::end(file);
         file.increment(error)) {
      if (std::error_code ignored; !file->is_regular_file(ignored)) continue;
      GRAPHKIT_ASSIGN_OR_RETURN(assets[name / file->path().lexically_relative(folder)],
                                ReadFile(file->path()));
    }
    if (error) return FileError(folder, error);
  }
  return assets;
}

std::optional<std::string> DescribeMissingVariables(const Model& model) {
  const fs::path prefix = CheckpointPrefixOf(model);
  const auto restores = [](const MetaGraph& meta) { return !RestoredVariables(meta).empty(); };
  if (prefix.empty() || Exists(IndexOf(prefix)) ||
      std::ranges::none_of(model.meta_graphs(), restores))
    return std::nullopt;
  return Cat(model.name(), ": its variables are missing (there is no ",
             DisplayName(IndexOf(prefix)), ")");
}

bool IsPartOfCheckpoint(const fs::path& path, const fs::path& prefix) {
  if (prefix.empty()) return false;
  const std::string start = PlacesOf(prefix)[1];
  return std::ranges::any_of(PlacesOf(path), [&](const fs::path& place) {
    // The file "checkpoint" names the latest one in a training folder.
    const bool is_listing =
        place == fs::path(start).replace_filename("checkpoint") && Exists(place);
    return is_listing || place == IndexOf(start) ||
           absl::StartsWith(place.string(), start + ".data-");
  });
}

bool IsDataOf(const fs::path& path, const Model& model) {
  if (model.kind() != ModelKind::kSavedModel || model.path().empty())
    return IsPartOfCheckpoint(path, CheckpointPrefixOf(model));
  return std::ranges::any_of(kSavedModelParts, [&](const char* name) {
    const fs::path part = model.path().parent_path() / name;
    return Exists(part) && IsWithin(path, part);
  });
}

}  // namespace graphkit
