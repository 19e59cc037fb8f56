#include "graphkit/cli/run_report.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "graphkit/graph/report/json_document.h"
#include "graphkit/graph/report/wording.h"
#include "graphkit/kernels/tensor/format.h"

namespace graphkit::cli {
namespace {

struct Timing {
  double min_ms;
  double median_ms;
};

Timing TimingOf(const RunReport& report) {
  std::vector<double> times =
      report.repeat_ms.empty() ? std::vector{report.first_run_ms} : report.repeat_ms;
  std::ranges::sort(times);
  return {.min_ms = times.front(), .median_ms = times[times.size() / 2]};
}

double Milliseconds(const StepProfile& step) { return step.time.count() * 1000; }

}  // namespace

std::string ToText(const RunReport& report) {
  std::string text;
  for (const RunReport::Output& output : report.outputs) {
    text += Cat(Printable(output.name), ": ", output.value, "\n");
  }
  if (report.checked) {
    text += Cat("\n", Headline(*report.checked), "\n");
    for (const RunDiff::Output& output : report.checked->outputs)
      text += Cat(output.discrepancy.agrees() ? "  = " : "  ~ ", PairName(output.a, output.b), ": ",
                  DistanceOf(output), "\n");
  }
  for (const std::string& plan : report.plans) text += "\n" + plan;
  if (!report.steps.empty()) text += "\n";
  for (const StepProfile& step : report.steps) {
    const std::string rate =
        step.flops > 0 ? absl::StrFormat("%.1f GFLOP/s", step.flops / step.time.count() / 1e9) : "";
    absl::StrAppendFormat(&text, "%9.3f ms %14s  %s (%s)%s%s%s\n", Milliseconds(step), rate,
                          Printable(step.node), step.op,
                          step.device == "cpu" ? "" : " on " + step.device,
                          step.kernel.empty() ? "" : "  ", step.kernel);
  }
  if (!report.repeat_ms.empty()) {
    const Timing timing = TimingOf(report);
    absl::StrAppendFormat(
        &text, "\nload %.1f ms, first run %.1f ms; then %s: min %.3f ms, median %.3f ms\n",
        report.load_ms, report.first_run_ms, Plural(std::ssize(report.repeat_ms), "run"),
        timing.min_ms, timing.median_ms);
  }
  return text;
}

std::string ToJson(const RunReport& report) {
  Json json = NewDocument();
  for (const RunReport::Output& output : report.outputs)
    json["outputs"][output.name] = SpecToJson(output.value.spec());
  const Timing timing = TimingOf(report);
  json["timing"] = {{"load_ms", report.load_ms},
                    {"first_run_ms", report.first_run_ms},
                    {"min_ms", timing.min_ms},
                    {"median_ms", timing.median_ms}};
  for (const StepProfile& step : report.steps) {
    json["profile"].push_back({{"node", step.node},
                               {"op", step.op},
                               {"kernel", step.kernel},
                               {"device", step.device},
                               {"ms", Milliseconds(step)},
                               {"flops", step.flops}});
  }
  for (const RunDiff::Output& output :
       report.checked ? report.checked->outputs : std::vector<RunDiff::Output>())
    json["expected"][output.a] = OutputToJson(*report.checked, output);
  if (!report.plans.empty()) json["plans"] = report.plans;
  return Render(json);
}

std::string ToChromeTrace(const RunReport& report) {
  Json events = Json::array();
  for (double start = 0; const StepProfile& step : report.steps) {
    const double microseconds = 1000 * Milliseconds(step);
    events.push_back(
        {{"name", step.node},
         {"cat", step.op},
         {"ph", "X"},
         {"pid", 0},
         {"tid", 0},
         {"ts", start},
         {"dur", microseconds},
         {"args", {{"kernel", step.kernel}, {"device", step.device}, {"flops", step.flops}}}});
    start += microseconds;
  }
  Json json = NewDocument();
  json["traceEvents"] = std::move(events);
  return Render(json);
}

}  // namespace graphkit::cli
