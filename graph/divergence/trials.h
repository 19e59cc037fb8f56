// Runs two models on the same inputs. Only one has a Session at any time, to save memory.
#pragma once

#include <chrono>

#include "graphkit/graph/divergence/experiment.h"
#include "graphkit/graph/divergence/recipes.h"
#include "graphkit/kernels/base/stop_condition.h"

namespace graphkit::divergence {

using Values = std::vector<Tensor>;

struct Trial {
  // As a report gives it.
  RunDiff::Trial Record() const;

  const Experiment* experiment = nullptr;
  inputs::Recipe recipe;
  std::vector<inputs::Sample> samples;
  bool is_harder = false;
  bool is_repeat = false;  // Of an earlier trial, to see what the runs since have left behind.
  std::string sample;      // Its name, if it is real data.
  Both<Values> results;    // Dequantised.
};

// The trials that are wanted of one signature.
struct Series {
  Experiment* experiment = nullptr;
  std::vector<Choices> trials;
  absl::Status status;  // An error ends the series.
};

class TrialRunner {
 public:
  TrialRunner(const Both<Model>& models, const RunDiffOptions& options,
              std::vector<std::string>& warnings)
      : models_(models), options_(options), warnings_(warnings) {}

  const Both<Model>& models() const { return models_; }

  // Returns the trials that both models ran, in order. A harder trial is left out if A cannot run
  // it. Any other failure goes into the status of its series.
  std::vector<Trial> RunRound(std::vector<Series>& round, bool is_harder);

  // Runs the inputs of `trial` on one model. The session stays open for the next call.
  absl::StatusOr<Values> Run(int side, const Trial& trial);
  // The most that A's tensors may take in a harder trial, unless the caller has set a limit. An
  // unusual integer may be the size of a tensor.
  void set_harder_memory(int64_t bytes) { harder_memory_ = bytes; }
  void CloseSession() { sessions_ = {}; }
  // For samples, which are not kept, and so go through both models at once.
  void set_keeps_both(bool keeps_both) { keeps_both_ = keeps_both; }

 private:
  using Clock = std::chrono::steady_clock;

  void RunOnA(Series& series, bool is_harder, std::vector<Trial>& trials);
  absl::StatusOr<Trial> RunFirstThatWorks(Experiment& experiment, const Choices& choices,
                                          bool is_harder);
  void Replay(int side, std::vector<Series>& round, std::vector<Trial>& trials);
  bool IsOutOfTime() const {
    return !StopCondition{options_.deadline, options_.cancel}.Check().ok();
  }

  const Both<Model>& models_;
  const RunDiffOptions& options_;
  std::vector<std::string>& warnings_;
  Both<std::optional<Session>> sessions_;
  bool keeps_both_ = false;
  int64_t harder_memory_ = 0;
  Both<Clock::duration> slowest_{};  // Of the ordinary trials.
};

}  // namespace graphkit::divergence
