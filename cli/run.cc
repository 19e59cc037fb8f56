#include <algorithm>
#include <chrono>

#include "absl/strings/str_join.h"
#include "graphkit/cli/command.h"
#include "graphkit/cli/inputs.h"
#include "graphkit/cli/npz.h"
#include "graphkit/cli/progress.h"
#include "graphkit/cli/run_diff_flags.h"
#include "graphkit/cli/run_report.h"
#include "graphkit/graph/divergence/recording.h"
#include "graphkit/graph/exec/signature_feeds.h"
#include "graphkit/graph/lower/lower.h"
#include "graphkit/graph/model/summary.h"
#include "graphkit/graph/report/wording.h"
#include "graphkit/kernels/base/file.h"
#include "graphkit/kernels/device/device.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/npy.h"

namespace graphkit::cli {
namespace {

using Clock = std::chrono::steady_clock;

struct RunArguments {
  std::string model;
  LoadOptions load;
  std::string signature;
  std::string checkpoint;
  InputFlags inputs;
  std::vector<std::string> outputs;
  std::string mode;
  bool no_optimize = false;
  std::string kernels;
  std::string device = "cpu";
  bool no_fallback = false;
  bool allow_tf32 = false;
  bool deterministic = false;
  int threads = 0;
  int repeat = 0;
  bool profile = false;
  std::string trace;
  bool dump_plan = false;
  double timeout = 0;
  int64_t max_memory = 0;
  std::string format;
  std::string dump;
  std::vector<std::string> expected;
  CriteriaFlags criteria;
};

double MillisecondsSince(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

absl::StatusOr<std::vector<RunReport::Output>> ChooseOutputs(const RunArguments& args,
                                                             const MetaGraph& meta,
                                                             const Signature& interface) {
  std::vector<RunReport::Output> outputs;
  for (const std::string& text : args.outputs) {
    const size_t equals = std::min(text.find('='), text.size());
    RunReport::Output output{.name = text.substr(0, equals),
                             .file = text.substr(std::min(equals + 1, text.size()))};
    GRAPHKIT_ASSIGN_OR_RETURN(
        output.tensor, inputs::ResolveName(output.name, interface.outputs, meta, args.signature),
        "output ", Quote(output.name));
    outputs.push_back(std::move(output));
  }
  if (!outputs.empty()) return outputs;

  std::string listed;
  for (const auto& [key, output] : interface.outputs) {
    outputs.push_back({.name = key, .tensor = output.name});
    listed += Cat(listed.empty() ? "" : ", ", Printable(key));
  }
  GRAPHKIT_REQUIRE(!outputs.empty(), "has no evident output; name one with --output");
  if (args.signature.empty()) Note(Cat("note: fetching the evident outputs: ", listed));
  return outputs;
}

absl::StatusOr<Feeds> ChooseFeeds(const RunArguments& args, const Session& session,
                                  const MetaGraph& meta, const Signature& interface,
                                  const std::vector<std::string>& fetches) {
  Feeds feeds;
  // Someone who names an output and forgets an input should be told, not given noise.
  GRAPHKIT_REQUIRE(args.expected.empty() || args.inputs.gives_values() ||
                       args.inputs.asks_for_random() || interface.inputs.empty(),
                   "--expect needs --input");
  if (!args.inputs.gives_values() && (args.outputs.empty() || args.inputs.asks_for_random())) {
    GRAPHKIT_ASSIGN_OR_RETURN(feeds, MakeUpFeeds(args.inputs, session, meta, interface, fetches));
  } else {
    GRAPHKIT_ASSIGN_OR_RETURN(feeds, ReadFeeds(args.inputs, meta, interface, args.signature));
  }
  GRAPHKIT_RETURN_IF_ERROR(AddDefaults(interface, feeds));
  return feeds;
}

absl::Status Save(const RunReport::Output& output) {
  if (output.file.empty()) return absl::OkStatus();
  GRAPHKIT_REQUIRE(!IsHandle(output.value.dtype()), "output ", Quote(output.name), " is a ",
                   output.value.dtype(), ", which has no elements to save");
  if (output.value.dtype() != DType::kBFloat16) return SaveNpy(output.value, output.file);
  Note(Cat("note: NumPy has no bfloat16, so ", Quote(output.name), " is saved as float32"));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor wide, Cast(output.value, DType::kFloat32));
  return SaveNpy(wide, output.file);
}

// The first run makes the plan, so it is timed apart from the repeats, and is not profiled.
absl::Status Measure(const RunArguments& args, const Session& session, const Feeds& feeds,
                     const std::vector<std::string>& fetches, RunReport& report) {
  RunOptions options = {.deadline = DeadlineAfter(args.timeout),
                        .plans = args.dump_plan ? &report.plans : nullptr};
  Clock::time_point start = Clock::now();
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<Tensor> values, session.Run(feeds, fetches, options));
  report.first_run_ms = MillisecondsSince(start);
  for (size_t i = 0; i < values.size(); ++i) report.outputs[i].value = values[i];

  options.plans = nullptr;
  const bool profiles = args.profile || !args.trace.empty();
  for (int i = 0; i < std::max<int>(args.repeat, profiles); ++i) {
    std::vector<StepProfile> steps;
    options.profile = profiles ? &steps : nullptr;
    start = Clock::now();
    GRAPHKIT_RETURN_IF_ERROR(session.Run(feeds, fetches, options).status());
    report.repeat_ms.push_back(MillisecondsSince(start));
    for (size_t k = 0; k < std::min(steps.size(), report.steps.size()); ++k)
      steps[k].time = std::min(steps[k].time, report.steps[k].time);
    report.steps = std::move(steps);
  }
  return absl::OkStatus();
}

void NoteSlowWays(const Device* device) {
  if (device == nullptr) return;
  if (const int64_t count = device->counts().failed_recordings; count > 0) {
    Note(Cat("note: ", Plural(count, "attempt"),
             " to make a CUDA Graph failed, so runs were slower: ",
             device->LastRecordingFailure().message()));
  }
  if (device->counts().declined_tasks > 0)
    Note("note: NVIDIA's libraries declined a product or a convolution, which ran in plain loops");
}

void NoteFallbacks(const std::vector<std::string>& nodes) {
  constexpr size_t kShown = 5;
  if (nodes.empty()) return;
  Note(Cat("note: the CPU ran ", Plural(std::ssize(nodes), "node"), " that the GPU cannot: ",
           Printable(absl::StrJoin(absl::MakeSpan(nodes).subspan(0, kShown), ", ")),
           nodes.size() > kShown ? ", ..." : ""));
}

// Holds the outputs that --expect names to their files, as a recording is held.
absl::StatusOr<RunDiff> CheckExpected(const RunArguments& args, const Model& model,
                                      const SessionOptions& settings, const Feeds& feeds) {
  RunDiffOptions options = {.signature = args.signature,
                            .inputs = feeds,
                            .a = settings,
                            .trace = false,
                            .deadline = DeadlineAfter(args.timeout)};
  GRAPHKIT_RETURN_IF_ERROR(args.criteria.ApplyTo(options));
  Recording recording = {.name = "--expect"};
  for (const std::string& text : args.expected) {
    GRAPHKIT_ASSIGN_OR_RETURN(const auto pair, SplitPair(text, "--expect NAME=FILE.npy"));
    GRAPHKIT_ASSIGN_OR_RETURN(recording.arrays[pair.second], LoadNpy(pair.second));
    GRAPHKIT_REQUIRE(options.pairs.insert(pair).second, "--expect names ", Quote(pair.first),
                     " twice");
    options.outputs.push_back(pair.first);
  }
  GRAPHKIT_ASSIGN_OR_RETURN(Diff diff, CompareWithRecording(model, recording, options));
  return *std::move(diff.run);
}

absl::Status Dump(const RunArguments& args, const Model& model, const SessionOptions& settings,
                  const Feeds& feeds, const std::vector<std::string>& fetches) {
  GRAPHKIT_RETURN_IF_ERROR(ExpectNothingOverwritten(args.dump, model, args.inputs.Files()));
  GRAPHKIT_ASSIGN_OR_RETURN(const Recording recording, Record(model, feeds, fetches, settings));
  GRAPHKIT_ASSIGN_OR_RETURN(const std::string content, EncodeNpz(recording.arrays),
                            DisplayName(args.dump));
  return WriteFile(args.dump, content);
}

absl::StatusOr<Exit> Run(const RunArguments& args) {
  RunReport report;
  const Clock::time_point start = Clock::now();
  GRAPHKIT_ASSIGN_OR_RETURN(const Model stored, LoadWithNotes(args.model, args.load));
  GRAPHKIT_ASSIGN_OR_RETURN(const Model model, Lower(stored));
  const SessionOptions settings = {
      .mode = args.mode == "eager" ? RunMode::kEager : RunMode::kGraph,
      .optimize = !args.no_optimize,
      .device = args.device,
      .cpu_fallback = !args.no_fallback,
      .deterministic = args.deterministic,
      .allow_tf32 = args.allow_tf32,
      .threads = args.threads,
      .max_memory = args.max_memory,
      .checkpoint = args.checkpoint,
      .kernels = args.kernels == "onednn" ? CpuKernels::kOneDnn : CpuKernels::kAuto,
      .initialize = args.inputs.initialize};
  GRAPHKIT_ASSIGN_OR_RETURN(const Session session, Session::Create(model, settings));
  report.load_ms = MillisecondsSince(start);

  GRAPHKIT_ASSIGN_OR_RETURN(const MetaGraph* meta, model.MainGraph());
  GRAPHKIT_ASSIGN_OR_RETURN(const Signature interface, FindInterface(*meta, args.signature),
                            model.name());
  GRAPHKIT_ASSIGN_OR_RETURN(report.outputs, ChooseOutputs(args, *meta, interface), model.name());
  GRAPHKIT_RETURN_IF_ERROR(ExpectNothingOverwritten(args.trace, stored, args.inputs.Files()));
  // An output may replace an input, as the state of a streaming model does from step to step.
  for (const RunReport::Output& output : report.outputs)
    GRAPHKIT_RETURN_IF_ERROR(ExpectNothingOverwritten(output.file, stored));
  std::vector<std::string> fetches;
  fetches.reserve(report.outputs.size());
  for (const RunReport::Output& output : report.outputs) fetches.push_back(output.tensor);
  GRAPHKIT_ASSIGN_OR_RETURN(const Feeds feeds,
                            ChooseFeeds(args, session, *meta, interface, fetches), model.name());

  ShowProgress("running " + model.name());
  GRAPHKIT_RETURN_IF_ERROR(Measure(args, session, feeds, fetches, report));
  HideProgress();
  NoteFallbacks(session.CpuFallbacks());
  NoteSlowWays(FindDevice(args.device).value_or(nullptr));
  if (!args.expected.empty()) {
    GRAPHKIT_ASSIGN_OR_RETURN(report.checked, CheckExpected(args, stored, settings, feeds));
  }
  if (!args.dump.empty()) GRAPHKIT_RETURN_IF_ERROR(Dump(args, stored, settings, feeds, fetches));
  for (const RunReport::Output& output : report.outputs) GRAPHKIT_RETURN_IF_ERROR(Save(output));
  if (!args.trace.empty()) GRAPHKIT_RETURN_IF_ERROR(WriteFile(args.trace, ToChromeTrace(report)));
  if (!args.profile) report.steps.clear();
  const Exit exit =
      report.checked && !report.checked->outputs_agree ? Exit::kDifferent : Exit::kFine;
  if (std::ranges::count(report.outputs, "-", &RunReport::Output::file) > 0 || args.dump == "-")
    return exit;
  return Print(args.format == "json" ? ToJson(report) : ToText(report), exit);
}

}  // namespace

Action RunCommand(Flags flags) {
  const auto args = std::make_shared<RunArguments>();
  flags.Positional("MODEL", args->model, "The model");
  flags.Tags(args->load);
  flags.Value("--signature", args->signature, "Whose keys the names are (default: serving_default)")
      .Named("KEY");
  flags.Value("--checkpoint", args->checkpoint, "Restore from this, and not from the model's own")
      .Named("PREFIX");
  args->inputs.Declare(flags);
  flags.Value("--output", args->outputs, "Fetch a tensor, and save it (default: the evident ones)")
      .Named("NAME[=FILE.npy]");
  flags.Value("--dump", args->dump, "Save the inputs and every tensor that follows from them")
      .Named("FILE.npz");
  flags.Value("--expect", args->expected, "Check a tensor against a file; the exit status tells")
      .Named("NAME=FILE.npy");
  args->criteria.Declare(flags.Needing("--expect"));
  flags.Value("--mode", args->mode, "Plan ahead, or run one op at a time (default: graph)")
      .OneOf({"graph", "eager"});
  flags.Switch("--no-optimize", args->no_optimize, "Neither fold constants nor fuse ops");
  flags.Value("--kernels", args->kernels, "What runs convolutions and products (default: auto)")
      .OneOf({"auto", "onednn"});
  flags.Value("--device", args->device, "cpu, gpu or gpu:N (default: cpu)").Named("DEVICE");
  flags.Switch("--no-fallback", args->no_fallback, "Fail if the GPU lacks an op");
  flags.Switch("--allow-tf32", args->allow_tf32, "Let the GPU trade precision for speed");
  flags.Switch("--deterministic", args->deterministic,
               "Use only GPU kernels that always round alike");
  flags
      .Value("--threads", args->threads,
             "How many threads to use (default: all within the CPU quota)")
      .Named("N")
      .AtLeast(1);
  flags.Value("--repeat", args->repeat, "Run this many times more, and print the timing")
      .Named("N")
      .AtLeast(0);
  flags.Switch("--profile", args->profile,
               "Print the time, the FLOP/s and the kernel of each step");
  flags.Value("--trace", args->trace, "Write that as a Chrome trace").Named("FILE");
  flags.Switch("--dump-plan", args->dump_plan,
               "Print the steps that are left after folding and fusing");
  flags.Timeout(args->timeout);
  flags.MaxMemory(args->max_memory);
  flags.Format(args->format);
  flags.Example("graphdiff run frozen.pb --input image=cat.npy --output logits=logits.npy");
  return [args] { return Run(*args); };
}

}  // namespace graphkit::cli
