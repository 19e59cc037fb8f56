#include "graphkit/graph/formats/foreign.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "graphkit/graph/formats/protobuf/wire.h"

namespace graphkit {
namespace {

bool HasAt(absl::string_view content, size_t offset, absl::string_view magic) {
  return offset < content.size() && absl::StartsWith(content.substr(offset), magic);
}

// The names of the members are listed at the end.
absl::string_view DescribeZip(absl::string_view content) {
  constexpr size_t kTail = 1 << 20;
  const absl::string_view tail = content.substr(content.size() - std::min(content.size(), kTail));
  const auto has = [&](absl::string_view name) { return absl::StrContains(tail, name); };
  if (has("saved_model.pb")) return "a zip archive of a SavedModel; unzip it, and name the folder";
  if (has("data.pkl") || has("archive_format")) return "a PyTorch archive; export it to ONNX";
  if (has("model.weights.") || has("config.json"))
    return "a .keras archive; load it in Keras, and call model.export(folder)";
  if (has(".npy")) return "a NumPy .npz archive; arrays are inputs, not models";
  return "a zip archive; unzip it";
}

absl::string_view DescribeByMagic(absl::string_view content) {
  if (HasAt(content, 0, "PK\x03\x04")) return DescribeZip(content);
  if (HasAt(content, 0, "\x89HDF"))
    return "an HDF5 file, as Keras saves in .h5; load it in Keras, and call model.export(folder)";
  if (HasAt(content, 4, "ORTM"))
    return "a model in ONNX Runtime's own format; use the .onnx file that it was made from";
  if (HasAt(content, 0, "\x93NUMPY")) return "a NumPy array; arrays are inputs, not models";
  if (HasAt(content, 257, "ustar")) return "a tar archive; extract it, and name the folder";
  if (HasAt(content, 8, "{\"")) return "a safetensors file, which has weights and no graph";
  for (const char* magic : {"\x80\x02", "\x80\x03", "\x80\x04\x95", "\x80\x05\x95"}) {
    if (HasAt(content, 0, magic)) return "a Python pickle, as PyTorch saves; export it to ONNX";
  }
  for (const char* magic : {"BZh", "\xfd\x37zXZ", "\x28\xb5\x2f\xfd", "\x1f\x8b"}) {
    if (HasAt(content, 0, magic)) return "a compressed file; decompress it";
  }
  return {};
}

absl::string_view DescribeText(absl::string_view content) {
  const absl::string_view text = absl::StripLeadingAsciiWhitespace(content);
  if (IsLfsPointer(text)) return "a Git LFS pointer; run `git lfs pull` to get the file itself";
  for (const char* start : {"<!doctype", "<html", "<head", "<!--", "<?xml"}) {
    if (absl::StartsWithIgnoreCase(text, start))
      return "an HTML or XML page, perhaps from a failed download; download the raw file";
  }
  if (absl::StartsWith(text, "model_checkpoint_path"))
    return "a list of checkpoints; name one of the prefixes in it";
  if (absl::StartsWith(text, "{") &&
      absl::StartsWith(absl::StripLeadingAsciiWhitespace(text.substr(1)), "\""))
    return "JSON, as Keras and TensorFlow.js save; export the model as a SavedModel";
  return {};
}

absl::string_view DescribeMessage(absl::string_view content) {
  if (absl::StartsWith(PeekField(PeekField(content, 1).value_or(""), 4).value_or(""), "_tf_keras"))
    return "a SavedModel's keras_metadata.pb; name the folder that it is in";
  // A fingerprint starts with several hashes.
  int numbers = 0;
  for (WireReader reader(content);
       reader.Next() != nullptr && reader.last().type == WireField::kVarint;)
    ++numbers;
  if (numbers >= 3) return "a SavedModel's fingerprint.pb; name the folder that it is in";
  return {};
}

}  // namespace

bool IsLfsPointer(absl::string_view content) {
  return absl::StartsWith(content, "version https://git-lfs");
}

std::optional<std::string> DescribeForeign(absl::string_view content) {
  for (const auto describe : {DescribeByMagic, DescribeText, DescribeMessage}) {
    if (const absl::string_view what = describe(content); !what.empty())
      return Cat("this is ", what);
  }
  return std::nullopt;
}

}  // namespace graphkit
