#include "graphkit/cli/inputs.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "graphkit/cli/npz.h"
#include "graphkit/cli/string_files.h"
#include "graphkit/graph/exec/tables.h"
#include "graphkit/graph/inputs/feed_uses.h"
#include "graphkit/graph/inputs/generator.h"
#include "graphkit/graph/inputs/strings.h"
#include "graphkit/graph/model/names.h"
#include "graphkit/graph/passes/prune.h"
#include "graphkit/kernels/base/file.h"
#include "graphkit/kernels/base/suggest.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit::cli {
namespace {

absl::StatusOr<std::map<NodeId, Shape>> ParseShapes(const InputFlags& flags, const MetaGraph& meta,
                                                    const Signature& interface) {
  std::map<NodeId, Shape> shapes;
  for (const std::string& text : flags.shapes) {
    GRAPHKIT_ASSIGN_OR_RETURN(const auto pair, SplitPair(text, "--shape NAME=1,224,224,3"));
    GRAPHKIT_ASSIGN_OR_RETURN(const std::string tensor,
                              inputs::ResolveName(pair.first, interface.inputs, meta), "--shape");
    GRAPHKIT_ASSIGN_OR_RETURN(const Endpoint endpoint, meta.graph().FindTensor(tensor), "--shape");
    GRAPHKIT_ASSIGN_OR_RETURN(shapes[endpoint.node], ParseShape(pair.second));
  }
  return shapes;
}

// Of a .npz file, the array of that name, or its only one.
absl::StatusOr<Tensor> ReadOneFile(const std::string& name, const std::string& path, bool is_raw) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Bytes content, ReadFile(path));
  if (is_raw) return Tensor::Scalar(std::string(content.view));
  if (!IsArrayFile(path, content.view)) {
    GRAPHKIT_ASSIGN_OR_RETURN(Tensor strings, DecodeStrings(content), DisplayName(path));
    return strings;
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const NamedArrays arrays, DecodeArrays(content), DisplayName(path));
  if (arrays.size() == 1) return arrays.begin()->second;
  for (const std::string& key : {name, std::string(absl::StripSuffix(name, ":0"))}) {
    if (arrays.contains(key)) return arrays.at(key);
  }
  return NotFound(Printable(path), ": none of its ", arrays.size(), " arrays has that name");
}

// A file, a folder or a pattern. After an @, each file is one string.
absl::StatusOr<Tensor> ReadSource(const std::string& name, absl::string_view source) {
  const bool is_raw = absl::ConsumePrefix(&source, "@");
  std::vector<std::string> skipped;
  GRAPHKIT_ASSIGN_OR_RETURN(const auto paths, ExpandSource(std::string(source), skipped));
  if (!skipped.empty())
    Note(Cat("note: input ", Quote(name), " leaves out ", DisplayName(skipped[0]),
             skipped.size() > 1 ? Cat(" and ", skipped.size() - 1, " more") : ""));
  if (!paths) return ReadOneFile(name, std::string(source), is_raw);
  std::vector<Tensor> parts;
  for (const std::string& path : *paths) {
    GRAPHKIT_ASSIGN_OR_RETURN(parts.emplace_back(), ReadOneFile(name, path, is_raw));
  }
  const std::optional<Tensor> batch = JoinStrings(parts);
  GRAPHKIT_REQUIRE(batch, Printable(source), ": only files of strings can be joined into a batch");
  return *batch;
}

}  // namespace

absl::StatusOr<std::vector<std::pair<std::string, Tensor>>> ReadInputs(const InputFlags& flags) {
  std::vector<std::string> names;
  std::map<std::string, std::vector<Tensor>> given;
  const auto add = [&](const std::string& name, const Tensor& value) {
    if (!given.contains(name)) names.push_back(name);
    given[name].push_back(value);
  };
  for (const std::string& text : flags.inputs) {
    if (absl::StrContains(text, '=')) {
      GRAPHKIT_ASSIGN_OR_RETURN(const auto pair, SplitPair(text, "--input NAME=FILE.npy"));
      GRAPHKIT_ASSIGN_OR_RETURN(const Tensor value, ReadSource(pair.first, pair.second), "input ",
                                Quote(pair.first));
      add(pair.first, value);
      continue;
    }
    GRAPHKIT_ASSIGN_OR_RETURN(const Bytes content, ReadFile(text), "--input");
    GRAPHKIT_ASSIGN_OR_RETURN(
        const NamedArrays arrays,
        IsArrayFile(text, content.view) ? DecodeArrays(content) : (NamedArrays{{"", Tensor()}}),
        "--input: ", DisplayName(text));
    GRAPHKIT_REQUIRE(!arrays.contains(""),
                     "say which input it is for: --input NAME=", Printable(text));
    for (const auto& [name, value] : arrays) add(name, value);
  }
  const std::vector<std::string> from_files = names;
  for (const std::string& text : flags.texts) {
    const size_t equals = text.find('=');
    GRAPHKIT_REQUIRE(equals != text.npos && equals > 0, "expected --text NAME=TEXT, not ",
                     Quote(text));
    GRAPHKIT_REQUIRE(std::ranges::count(from_files, text.substr(0, equals)) == 0, "input ",
                     Quote(text.substr(0, equals)), " is given by both --input and --text");
    add(text.substr(0, equals), Tensor::Scalar(text.substr(equals + 1)));
  }
  std::vector<std::pair<std::string, Tensor>> inputs;
  for (const std::string& name : names) {
    const std::vector<Tensor>& parts = given[name];
    const std::optional<Tensor> value = parts.size() == 1 ? parts[0] : JoinStrings(parts);
    GRAPHKIT_REQUIRE(value, "input ", Quote(name), " is given twice");
    inputs.emplace_back(name, *value);
  }
  return inputs;
}

absl::StatusOr<Shape> ParseShape(absl::string_view text) {
  Dims dims;
  for (const absl::string_view size :
       absl::StrSplit(text, absl::ByAnyChar(",[]"), absl::SkipEmpty())) {
    GRAPHKIT_REQUIRE(absl::SimpleAtoi(size, &dims.emplace_back()), "--shape: ", Quote(size),
                     " is not a size");
  }
  return dims;
}

void InputFlags::Declare(Flags flags) {
  flags
      .Value("--input", inputs,
             "Feed an array, lines, TFRecords or images; with no NAME, each array of a .npz")
      .Named("[NAME=]SRC");
  flags.Value("--text", texts, "Feed a string; repeat it for a batch").Named("NAME=TEXT");
  flags.Switch("--initialize", initialize,
               "Run the initialisers of a graph that has no checkpoint");
  flags.Value("--shape", shapes, "The shape of a random input").Named("NAME=1,8,8,3");
  flags.Value("--seed", seed, "Use random inputs, from this seed (default: 0)")
      .Named("N")
      .AtLeast(0);
}

std::vector<std::string> InputFlags::Files() const {
  std::vector<std::string> files;
  files.reserve(inputs.size());
  for (const std::string& text : inputs) {
    const std::string source(absl::StripPrefix(text.substr(text.find('=') + 1), "@"));
    std::ranges::copy(
        ExpandSource(source, files).value_or(std::nullopt).value_or(std::vector{source}),
        std::back_inserter(files));
  }
  return files;
}

absl::StatusOr<Feeds> ReadFeeds(const InputFlags& flags, const MetaGraph& meta,
                                const Signature& interface, const std::string& signature) {
  GRAPHKIT_REQUIRE(!flags.asks_for_random(),
                   "--shape and --seed are for random inputs, so not with --input or --text");
  Feeds feeds;
  GRAPHKIT_ASSIGN_OR_RETURN(auto inputs, ReadInputs(flags));
  for (auto& [name, value] : inputs) {
    GRAPHKIT_ASSIGN_OR_RETURN(const std::string tensor,
                              inputs::ResolveName(name, interface.inputs, meta, signature),
                              "input ", Quote(name));
    if (const std::optional<Spec> declared = inputs::DeclaredSpec(meta, tensor)) {
      const DType given = value.dtype();
      GRAPHKIT_ASSIGN_OR_RETURN(value, inputs::AdaptDType(value, declared->dtype), "input ",
                                Quote(name));
      if (StorageType(value.dtype()) != StorageType(given))
        Note(
            Cat("note: input ", Quote(name), " was converted from ", given, " to ", value.dtype()));
      GRAPHKIT_ASSIGN_OR_RETURN(value, inputs::FitStrings(value, *declared), "input ", Quote(name));
    }
    // A signature may have several keys for one tensor.
    if (!feeds.insert_or_assign(tensor, value).second)
      Note(Cat("note: input ", Quote(name),
               " is the same tensor as an earlier one, and replaces it"));
  }
  return feeds;
}

absl::StatusOr<Feeds> MakeUpFeeds(const InputFlags& flags, const Session& session,
                                  const MetaGraph& meta, const Signature& interface,
                                  const std::vector<std::string>& fetches) {
  GRAPHKIT_ASSIGN_OR_RETURN(const auto shapes, ParseShapes(flags, meta, interface));
  Request request = {.fetches = fetches};
  std::vector<inputs::Input> all;
  absl::flat_hash_set<Endpoint> seen;
  for (const auto& [key, input] : interface.inputs) {
    const absl::StatusOr<Endpoint> tensor = meta.graph().FindTensor(input.name);
    // A signature may have several keys for one tensor.
    if (!tensor.ok() || !seen.insert(*tensor).second) continue;
    all.push_back({.name = key,
                   .spec = input.spec,
                   .feed = request.feeds.size(),
                   .default_value = inputs::DefaultOf(input)});
    if (shapes.contains(tensor->node)) all.back().shape = shapes.at(tensor->node);
    request.feeds.push_back(input.name);
  }
  GRAPHKIT_ASSIGN_OR_RETURN(Program program, Prune(meta, request));
  const std::vector<inputs::FeedUse> uses = inputs::FindUses(meta, program);
  std::erase_if(all, [&](const inputs::Input& input) { return !uses[*input.feed].is_needed; });
  for (inputs::Input& input : all) {
    if (input.spec.dtype != DType::kString) continue;
    input.use = uses[*input.feed];
    inputs::LearnWords(
        input.spec.dtype, [&](const std::string& table) { return ExportTable(session, table); },
        input.use);
  }

  const uint64_t seed = std::max<int64_t>(flags.seed, 0);
  GRAPHKIT_ASSIGN_OR_RETURN(
      const std::vector<inputs::Sample> samples,
      inputs::Generator(std::move(program), all).Make({.seed = seed, .uses_defaults = true}));
  Feeds feeds;
  std::string listed;
  for (size_t i = 0; i < all.size(); ++i) {
    feeds[request.feeds[*all[i].feed]] = samples[i].value;
    if (!samples[i].is_default)
      listed +=
          Cat(listed.empty() ? "" : ", ", Printable(all[i].name), " ", samples[i].value.spec(),
              samples[i].form.empty() ? "" : " of ", samples[i].form);
  }
  if (!listed.empty()) Note(Cat("note: using random inputs (seed ", seed, "): ", listed));
  return feeds;
}

}  // namespace graphkit::cli
