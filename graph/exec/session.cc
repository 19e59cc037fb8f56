#include "graphkit/graph/exec/session.h"

#include <algorithm>
#include <list>
#include <mutex>

#include "graphkit/graph/exec/restore.h"
#include "graphkit/graph/exec/signature_feeds.h"
#include "graphkit/graph/exec/subroutine.h"
#include "graphkit/graph/lower/lower.h"
#include "graphkit/graph/passes/bind_resources.h"
#include "graphkit/graph/passes/prune.h"
#include "graphkit/kernels/base/census.h"
#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/device/device.h"
#include "graphkit/kernels/tensor/memory_budget.h"

namespace graphkit {
namespace {

Inference LevelFor(const SessionOptions& options) {
  if (options.mode == RunMode::kEager) return Inference::kDTypes;
  return options.optimize ? Inference::kValues : Inference::kShapes;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Placer>> PlacerFor(const SessionOptions& options) {
  GRAPHKIT_ASSIGN_OR_RETURN(Device * device, FindDevice(options.device));
  if (device == nullptr) return nullptr;
  const Arithmetic arithmetic = {.allow_tf32 = options.allow_tf32,
                                 .deterministic = options.deterministic};
  return std::make_unique<Placer>(Target{device, arithmetic}, options.cpu_fallback);
}

class Session::Impl {
 public:
  // `shared` is null unless this extends another session.
  static absl::StatusOr<std::shared_ptr<Impl>> Make(const Model& given,
                                                    const SessionOptions& options,
                                                    std::shared_ptr<Resources> shared) {
    constexpr int kMaxThreads = 1024;
    GRAPHKIT_REQUIRE(options.threads >= 0 && options.threads <= kMaxThreads,
                     "the thread count must be between 0 and ", kMaxThreads);
    GRAPHKIT_REQUIRE(options.max_plans > 0, "max_plans must be positive");
    GRAPHKIT_REQUIRE(options.max_memory >= 0, "max_memory must not be negative");
    GRAPHKIT_REQUIRE(options.kernels == CpuKernels::kAuto || options.device == "cpu",
                     "oneDNN's kernels run on the CPU, not on ", Quote(options.device));
    GRAPHKIT_ASSIGN_OR_RETURN(std::unique_ptr<Placer> placer, PlacerFor(options));
    GRAPHKIT_ASSIGN_OR_RETURN(const Model model, Lower(given));
    GRAPHKIT_ASSIGN_OR_RETURN(const MetaGraph* meta, model.MainGraph());
    return std::make_shared<Impl>(model, *meta, options, std::move(shared), std::move(placer));
  }

  Impl(Model model, const MetaGraph& meta, const SessionOptions& options,
       std::shared_ptr<Resources> shared, std::unique_ptr<Placer> placer)
      : model_(std::move(model)),
        is_initialized_(shared != nullptr),
        resources_(shared != nullptr ? std::move(shared) : std::make_shared<Resources>()),
        // A plan suits one thread count, so the count does not follow the caller's from run to run.
        threads_(options.threads == 0 ? DefaultThreadCount() : options.threads),
        budget_(std::make_shared<MemoryBudget>(options.max_memory)),
        executor_{.meta = meta,
                  .level = LevelFor(options),
                  .fuses = options.optimize && options.fuse,
                  .only_onednn = options.kernels == CpuKernels::kOneDnn,
                  .max_plans = options.max_plans,
                  .initializes = options.initialize,
                  .resources = *resources_,
                  .placer = std::move(placer)} {}

  const Model& model() const { return model_; }
  const MetaGraph& meta() const { return executor_.meta; }
  const Placer* placer() const { return executor_.placer.get(); }
  const std::shared_ptr<Resources>& resources() const { return resources_; }

  absl::StatusOr<std::vector<Tensor>> Run(const Feeds& feeds,
                                          const std::vector<std::string>& fetches,
                                          const RunOptions& options) {
    const ThreadCountScope threads(threads_);
    const MemoryBudgetScope budget(budget_);
    Tensors values;
    for (const auto& [name, tensor] : feeds) {
      GRAPHKIT_REQUIRE(!tensor.is_null() &&
                           (tensor.has_data() || (tensor.shape().IsKnown() && tensor.size() == 0)),
                       "feed ", Quote(name), " has no value");
      Device* device =
          placer() != nullptr && placer()->device() == tensor.device() ? tensor.device() : nullptr;
      GRAPHKIT_ASSIGN_OR_RETURN(values.emplace_back(),
                                tensor.has_data() ? tensor.ContiguousOn(device) : tensor.Clone());
    }
    GRAPHKIT_ASSIGN_OR_RETURN(const auto subroutine, SubroutineFor(feeds, fetches, options));
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensors computed,
                              subroutine->Run(std::move(values), {options}));
    std::vector<Tensor> results(computed.size());
    for (size_t i = 0; i < results.size(); ++i) {
      GRAPHKIT_REQUIRE(!computed[i].is_null(), "fetch ", Quote(fetches[i]),
                       ": is in a branch that was not taken");
      const bool moves = computed[i].device() != nullptr && !options.keep_on_device;
      GRAPHKIT_ASSIGN_OR_RETURN(results[i], moves                         ? computed[i].To(nullptr)
                                            : computed[i].is_sole_owner() ? computed[i]
                                                                          : computed[i].Clone());
    }
    return results;
  }

 private:
  struct Entry {
    Request request;
    std::shared_ptr<Subroutine> subroutine;
  };

  absl::StatusOr<std::shared_ptr<Subroutine>> SubroutineFor(const Feeds& feeds,
                                                            const std::vector<std::string>& fetches,
                                                            const RunOptions& options) {
    const StopCondition stop = StopConditionOf(options);
    std::unique_lock lock(mutex_, std::defer_lock);
    GRAPHKIT_RETURN_IF_ERROR(stop.Acquire(lock));
    const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
      return std::ranges::equal(feeds, entry.request.feeds, {}, &Feeds::value_type::first) &&
             fetches == entry.request.fetches && options.targets == entry.request.targets;
    });
    if (found != entries_.end()) {
      entries_.splice(entries_.begin(), entries_, found);
      return entries_.front().subroutine;
    }
    Request request{.fetches = fetches, .targets = options.targets};
    for (const auto& [name, tensor] : feeds) request.feeds.push_back(name);
    GRAPHKIT_ASSIGN_OR_RETURN(Program program, Prune(meta(), request, stop));
    if (!is_initialized_ && HasState(meta(), program)) {
      GRAPHKIT_RETURN_IF_ERROR(RunInitOp(model_, executor_, options));
      is_initialized_ = true;
    }
    if (executor_.level == Inference::kValues)
      GRAPHKIT_RETURN_IF_ERROR(BindResources(meta(), *resources_, program));
    auto subroutine = std::make_shared<Subroutine>(executor_, std::move(program));
    entries_.push_front({std::move(request), subroutine});
    if (std::ssize(entries_) > executor_.max_plans) entries_.pop_back();
    return subroutine;
  }

  const Model model_;
  bool is_initialized_;
  const std::shared_ptr<Resources> resources_;
  const int threads_;
  const std::shared_ptr<MemoryBudget> budget_;
  Executor executor_;
  std::timed_mutex mutex_;
  std::list<Entry> entries_;  // The most recently used first.
};

Session::Session(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {
  Census::Count(impl_, [&] { return Cat("session of ", Quote(impl_->model().name())); });
}

absl::StatusOr<Session> Session::Create(const Model& model, const SessionOptions& options) {
  GRAPHKIT_ASSIGN_OR_RETURN(const auto impl, Impl::Make(model, options, nullptr));
  GRAPHKIT_RETURN_IF_ERROR(
      ConnectStorage(impl->model(), impl->meta(), options.checkpoint, *impl->resources()));
  return Session(impl);
}

absl::StatusOr<Session> Session::Extend(const Model& grown, const SessionOptions& options) const {
  GRAPHKIT_ASSIGN_OR_RETURN(const auto impl, Impl::Make(grown, options, impl_->resources()));
  return Session(impl);
}

absl::StatusOr<std::vector<Tensor>> Session::Run(const Feeds& feeds,
                                                 const std::vector<std::string>& fetches,
                                                 const RunOptions& options) const {
  GRAPHKIT_ASSIGN_OR_RETURN(std::vector<Tensor> results, impl_->Run(feeds, fetches, options),
                            impl_->model().name());
  return results;
}

absl::StatusOr<std::map<std::string, Tensor>> Session::RunSignature(
    absl::string_view signature, const Feeds& inputs, const RunOptions& options) const {
  const std::string& name = impl_->model().name();
  GRAPHKIT_ASSIGN_OR_RETURN(const Signature found, impl_->meta().FindSignature(signature), name);
  GRAPHKIT_ASSIGN_OR_RETURN(const Feeds feeds, FeedsOf(found, inputs), name, ": signature ",
                            Quote(signature));
  std::vector<std::string> fetches;
  fetches.reserve(found.outputs.size());
  for (const auto& [key, tensor] : found.outputs) fetches.push_back(tensor.name);
  GRAPHKIT_ASSIGN_OR_RETURN(std::vector<Tensor> results, Run(feeds, fetches, options));
  std::map<std::string, Tensor> outputs;
  for (size_t i = 0; const auto& [key, tensor] : found.outputs)
    outputs[key] = std::move(results[i++]);
  return outputs;
}

std::vector<std::string> Session::CpuFallbacks() const {
  return impl_->placer() != nullptr ? impl_->placer()->fallbacks() : std::vector<std::string>();
}

}  // namespace graphkit
