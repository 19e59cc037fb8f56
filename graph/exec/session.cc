#include "graphkit/graph/exec/session.h"

#include <algorithm>
#include <list>
#include <mutex>

#include "graphkit/graph/exec/frame.h"
#include "graphkit/graph/passes/fuse.h"
#include "graphkit/graph/passes/infer.h"
#include "graphkit/graph/passes/prune.h"
#include "graphkit/kernels/base/parallel.h"

namespace graphkit {
namespace {

// A plan, with the frames of its finished runs for later ones to borrow.
class CachedPlan {
 public:
  CachedPlan(Request request, Plan plan) : request_(std::move(request)), plan_(std::move(plan)) {}

  bool Serves(const Feeds& feeds, const std::vector<std::string>& fetches,
              const RunOptions& options) const {
    const auto same = [](const Feeds::value_type& feed, const NamedTensor& planned) {
      return feed.first == planned.name && feed.second.spec() == planned.spec;
    };
    return std::ranges::equal(feeds, request_.feeds, same) && fetches == request_.fetches &&
           options.targets == request_.targets;
  }

  absl::StatusOr<std::vector<Tensor>> Run(absl::Span<const Tensor> feeds,
                                          const RunOptions& options) {
    GRAPHKIT_ASSIGN_OR_RETURN(Frame frame, Borrow());
    GRAPHKIT_ASSIGN_OR_RETURN(std::vector<Tensor> results, frame.Run(feeds, options));
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(frame));
    return results;
  }

 private:
  absl::StatusOr<Frame> Borrow() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) return Frame::Make(plan_);
    Frame frame = std::move(idle_.back());
    idle_.pop_back();
    return frame;
  }

  const Request request_;
  const Plan plan_;
  std::mutex mutex_;
  std::vector<Frame> idle_;
};

}  // namespace

class Session::Impl {
 public:
  Impl(Model model, const MetaGraph& meta, const SessionOptions& options)
      : model_(std::move(model)), meta_(meta), options_(options) {
    // oneDNN fits a kernel to a thread count, so every run must have the same one.
    if (options_.threads == 0) options_.threads = ThreadCount();
  }

  const Model& model() const { return model_; }

  absl::StatusOr<std::vector<Tensor>> Run(const Feeds& feeds,
                                          const std::vector<std::string>& fetches,
                                          const RunOptions& options) {
    const ThreadCountScope threads(options_.threads);
    absl::InlinedVector<Tensor, 4> values;
    for (const auto& [name, tensor] : feeds) {
      GRAPHKIT_REQUIRE(!tensor.is_null() && (tensor.has_data() || tensor.size() == 0), "feed ",
                       Quote(name), " has no value");
      GRAPHKIT_ASSIGN_OR_RETURN(values.emplace_back(),
                                tensor.has_data() ? tensor.Contiguous() : tensor.Clone());
    }
    std::shared_ptr<CachedPlan> plan = FindPlan(feeds, fetches, options);
    if (plan == nullptr) {
      Request request{.fetches = fetches, .targets = options.targets};
      for (const auto& [name, tensor] : feeds) request.feeds.push_back({name, tensor.spec()});
      GRAPHKIT_ASSIGN_OR_RETURN(Plan made, MakePlan(request));
      plan = std::make_shared<CachedPlan>(std::move(request), std::move(made));
      Remember(plan);
    }
    return plan->Run(values, options);
  }

 private:
  absl::StatusOr<Plan> MakePlan(const Request& request) {
    const Inference level = options_.mode == RunMode::kEager ? Inference::kDTypes
                            : options_.optimize              ? Inference::kValues
                                                             : Inference::kShapes;
    GRAPHKIT_ASSIGN_OR_RETURN(Program program, Prune(meta_, request));
    GRAPHKIT_RETURN_IF_ERROR(Infer(level, program));
    if (level == Inference::kValues) {
      BypassIdentities(program);
      GRAPHKIT_RETURN_IF_ERROR(FuseConvolutions(program, weights_));
    }
    return Plan::Make(std::move(program));
  }

  std::shared_ptr<CachedPlan> FindPlan(const Feeds& feeds, const std::vector<std::string>& fetches,
                                       const RunOptions& options) {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find_if(
        plans_, [&](const auto& plan) { return plan->Serves(feeds, fetches, options); });
    if (found == plans_.end()) return nullptr;
    plans_.splice(plans_.begin(), plans_, found);
    return plans_.front();
  }

  void Remember(std::shared_ptr<CachedPlan> plan) {
    const std::lock_guard lock(mutex_);
    plans_.push_front(std::move(plan));
    if (std::ssize(plans_) > options_.max_plans) plans_.pop_back();
  }

  const Model model_;
  const MetaGraph& meta_;
  SessionOptions options_;
  cpu::WeightCache weights_;
  std::mutex mutex_;
  std::list<std::shared_ptr<CachedPlan>> plans_;  // The most recently used first.
};

absl::StatusOr<Session> Session::Create(const Model& model, const SessionOptions& options) {
  constexpr int kMaxThreads = 1024;
  GRAPHKIT_REQUIRE(options.threads >= 0 && options.threads <= kMaxThreads,
                   "the thread count must be between 0 and ", kMaxThreads);
  GRAPHKIT_ASSIGN_OR_RETURN(const MetaGraph* meta, model.MainGraph());
  return Session(std::make_shared<Impl>(model, *meta, options));
}

absl::StatusOr<std::vector<Tensor>> Session::Run(const Feeds& feeds,
                                                 const std::vector<std::string>& fetches,
                                                 const RunOptions& options) const {
  GRAPHKIT_ASSIGN_OR_RETURN(std::vector<Tensor> results, impl_->Run(feeds, fetches, options),
                            impl_->model().name());
  return results;
}

}  // namespace graphkit
