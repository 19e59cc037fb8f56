#include "graphkit/cli/run_diff_flags.h"

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace graphkit::cli {
namespace {

absl::StatusOr<SessionOptions> ParseSettings(const std::vector<std::string>& words, bool optimize) {
  SessionOptions options = {.optimize = optimize};
  for (const std::string& word : words) {
    if (word == "eager") {
      options.mode = RunMode::kEager;
    } else if (word == "no-optimize") {
      options.optimize = false;
    } else if (word == "onednn") {
      options.kernels = CpuKernels::kOneDnn;
    } else if (word == "tf32") {
      options.allow_tf32 = true;
    } else {
      GRAPHKIT_REQUIRE(absl::StartsWith(word, "gpu"), Quote(word),
                       " is not a setting: use eager, no-optimize, onednn, gpu, gpu:N or tf32");
      options.device = word;
    }
  }
  return options;
}

}  // namespace

void CriteriaFlags::Declare(Flags flags) {
  flags.Value("--rtol", rtol, "Outputs may differ by this share of A's (default: 1e-4)")
      .Named("R")
      .AtLeast(0);
  flags.Value("--atol", atol, "And by this much more (default: 1e-5)").Named("A").AtLeast(0);
  flags.Value("--min-cosine", min_cosine, "Or they must have this cosine, such as 0.99")
      .Named("[NAME=]C");
  flags.Value("--min-snr", min_snr, "Or this ratio of signal to noise, in dB").Named("[NAME=]DB");
  flags.Value("--min-top1", min_top1, "Or the same top score in this share of their rows")
      .Named("[NAME=]S");
}

absl::Status CriteriaFlags::ApplyTo(RunDiffOptions& options) const {
  if (rtol >= 0) options.rtol = rtol;
  if (atol >= 0) options.atol = atol;
  options.keep_tolerances = rtol >= 0 || atol >= 0;
  options.allow_rounding_in_wide_ranges = !options.keep_tolerances;
  for (const auto& [texts, member] : {std::pair{&min_cosine, &Gate::min_cosine},
                                      {&min_snr, &Gate::min_snr},
                                      {&min_top1, &Gate::min_top1}}) {
    for (const std::string& text : *texts) {
      const size_t start = text.rfind('=') + 1;
      double least = 0;
      GRAPHKIT_REQUIRE(absl::SimpleAtod(text.substr(start), &least),
                       "expected a number or NAME=NUMBER for a gate, not ", Quote(text));
      options.gates[text.substr(0, std::max<size_t>(start, 1) - 1)].*member = least;
    }
  }
  return absl::OkStatus();
}

void RunDiffFlags::Declare(Flags flags) {
  flags.Switch("--run", run, "Run both, and say whether and where their numbers part");
  flags = flags.Needing("--run");
  inputs.Declare(flags);
  flags.MaxMemory(max_memory);
  flags.Timeout(timeout);
  flags.Value("--range", ranges, "The values of a random input (default: -1,1)")
      .Named("NAME=LO,HI");
  flags.Value("--trials", plain.trials, "How many sets of random inputs (default: 3)")
      .Named("N")
      .AtLeast(1);
  flags.Value("--output", plain.outputs, "Compare this tensor (default: the evident ones)")
      .Named("NAME");
  flags.Value("--map", pairs, "Pair an input or an output").Named("NAME_IN_A=NAME_IN_B");
  criteria.Declare(flags);
  flags.Value("--data", data, "Run these samples: a .npz or .npy file of many, or a folder")
      .Named("PATH");
  flags.Switch("--no-optimize", no_optimize, "Neither fold constants nor fuse ops");
  flags.Value("--a-with", a_with, "Run A with any of eager,no-optimize,onednn,gpu,tf32")
      .Named("SETTINGS")
      .CommaSeparated();
  flags.Value("--b-with", b_with, "The same for B").Named("SETTINGS").CommaSeparated();
  flags.Value("--repro", repro, "Write the least parts of both that show the first cause")
      .Named("DIR");
}

absl::StatusOr<std::optional<RunDiffOptions>> RunDiffFlags::ToOptions() const {
  if (!run) return std::nullopt;
  RunDiffOptions options = plain;
  options.seed = std::max<int64_t>(inputs.seed, 0);
  GRAPHKIT_RETURN_IF_ERROR(criteria.ApplyTo(options));
  options.repro = repro;
  options.deadline = DeadlineAfter(timeout);
  options.allow_no_verdict = true;
  GRAPHKIT_ASSIGN_OR_RETURN(options.a, ParseSettings(a_with, !no_optimize), "--a-with");
  GRAPHKIT_ASSIGN_OR_RETURN(options.b, ParseSettings(b_with, !no_optimize), "--b-with");
  GRAPHKIT_ASSIGN_OR_RETURN(const auto given, ReadInputs(inputs));
  options.inputs.insert(given.begin(), given.end());
  options.a.max_memory = options.b.max_memory = max_memory;
  options.a.initialize = options.b.initialize = inputs.initialize;
  for (const std::string& text : inputs.shapes) {
    GRAPHKIT_ASSIGN_OR_RETURN(const auto pair, SplitPair(text, "--shape NAME=1,224,224,3"));
    GRAPHKIT_ASSIGN_OR_RETURN(options.shapes[pair.first], ParseShape(pair.second));
  }
  for (const std::string& text : ranges) {
    GRAPHKIT_ASSIGN_OR_RETURN(const auto pair, SplitPair(text, "--range NAME=LO,HI"));
    const std::vector<absl::string_view> ends = absl::StrSplit(pair.second, ',');
    auto& [low, high] = options.ranges[pair.first];
    GRAPHKIT_REQUIRE(
        ends.size() == 2 && absl::SimpleAtod(ends[0], &low) && absl::SimpleAtod(ends[1], &high),
        "expected --range NAME=LO,HI, not ", Quote(text));
  }
  for (const std::string& text : pairs) {
    GRAPHKIT_ASSIGN_OR_RETURN(const auto pair, SplitPair(text, "--map NAME_IN_A=NAME_IN_B"));
    options.pairs.insert(pair);
  }
  return options;
}

}  // namespace graphkit::cli
