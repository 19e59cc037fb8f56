#include "graphkit/graph/exec/subroutine.h"

#include <algorithm>

#include "graphkit/graph/ops/state/elements.h"
#include "graphkit/graph/passes/print.h"
#include "graphkit/graph/passes/prune.h"
#include "graphkit/graph/passes/simplify.h"
#include "graphkit/kernels/base/float_mode.h"
#include "graphkit/kernels/base/parallel.h"

namespace graphkit {
namespace {

// A constant is kept alive, so nothing else can come to have its address.
bool Fits(const Tensor& planned, const Tensor& argument) {
  if (planned.has_data())
    return planned.bytes() == argument.bytes() && planned.spec() == argument.spec();
  return planned.dtype() == argument.dtype() && planned.shape().Admits(argument.shape());
}

// Such as "body" or "branches_2". Unlike the function's name, this is the same in every export.
std::string RoleOf(const FunctionName& function, const Attrs& attrs) {
  for (const auto& [name, value] : attrs.entries()) {
    if (const auto* one = std::get_if<FunctionName>(&value); one != nullptr && *one == function)
      return std::string(name);
    if (const auto* list = std::get_if<std::vector<FunctionName>>(&value))
      return Cat(name, "_", std::ranges::find(*list, function) - list->begin());
  }
  return function.name;
}

std::string HeadingOf(const Plan& plan, bool is_callee, const std::string& scope) {
  const std::string subject = !is_callee      ? ""
                              : scope.empty() ? " of a loop"
                                              : " of " + Printable(scope);
  return Cat("plan", subject, ": ", Plural(std::ssize(plan.instructions), "step"), ", ",
             plan.arena_bytes + plan.device_arena_bytes, " bytes of arena\n");
}

#ifdef NDEBUG
constexpr bool kIsDebugBuild = false;
#else
constexpr bool kIsDebugBuild = true;
#endif

}  // namespace

// A plan, with the frames of its finished runs for later ones to borrow.
struct Subroutine::Variant {
  Tensors feeds;
  Shapes items;  // Of the feeds that are lists.
  int64_t epoch;
  int threads;  // Kernels split their work for these. A caller's parallel region leaves only one.
  Plan plan;
  std::vector<std::unique_ptr<Frame>> idle;
};

Subroutine::Subroutine(Executor& executor, Program program)
    : executor_(executor), program_(std::move(program)) {}

Subroutine::~Subroutine() = default;

absl::StatusOr<Tensors> Subroutine::Run(Tensors arguments, const RunState& state) {
  const FlushDenormalsScope flushing;
  const StopCondition stop = StopConditionOf(state.options);
  std::unique_lock lock(mutex_, std::defer_lock);
  GRAPHKIT_RETURN_IF_ERROR(stop.Acquire(lock));
  GRAPHKIT_ASSIGN_OR_RETURN(std::shared_ptr<Variant> variant,
                            FindVariant(arguments, state.options));
  std::unique_ptr<Frame> frame;
  if (!variant->idle.empty()) {
    frame = std::move(variant->idle.back());
    variant->idle.pop_back();
  }
  lock.unlock();

  if (frame == nullptr) {
    GRAPHKIT_ASSIGN_OR_RETURN(frame, Frame::Make(variant->plan, *this));
  }
  absl::StatusOr<Tensors> results = frame->Run(std::move(arguments), state);
  // The next to borrow the frame may be another thread, which has another stream.
  if (executor_.placer != nullptr && state.depth == 0) {
    const absl::Status finished = executor_.placer->device()->Synchronize();
    if (results.ok() && !finished.ok()) results = finished;
  }
  if (results.ok() && stop.Acquire(lock).ok()) variant->idle.push_back(std::move(frame));
  return results;
}

absl::StatusOr<std::shared_ptr<Subroutine::Variant>> Subroutine::FindVariant(
    const Tensors& arguments, const RunOptions& options) {
  const int threads = ThreadCount();
  const int64_t epoch = *executor_.resources.epoch;
  variants_.remove_if([&](const auto& variant) { return variant->epoch != epoch; });
  const auto found = std::ranges::find_if(variants_, [&](const auto& variant) {
    return variant->threads == threads && std::ranges::equal(variant->feeds, arguments, Fits) &&
           std::ranges::equal(variant->items, arguments, [](const Shape& item, const Tensor& x) {
             return !item.has_rank() || item == ItemShape(x);
           });
  });
  if (found != variants_.end()) {
    variants_.splice(variants_.begin(), variants_, found);
    return variants_.front();
  }
  if (groundwork_ && groundwork_->epoch != epoch) groundwork_.reset();
  if (!groundwork_ && !variants_.empty() && caller_ == nullptr &&
      executor_.level == Inference::kValues)
    LayGroundwork(epoch, options).IgnoreError();  // A real fault shows again in the plan.
  Tensors feeds = FeedsFor(arguments);
  Shapes items;
  for (const Tensor& argument : arguments)
    items.push_back(Generalizes() ? Shape::UnknownRank() : ItemShape(argument));
  GRAPHKIT_ASSIGN_OR_RETURN(Plan plan, MakePlan(feeds, items, options));
  auto variant = std::make_shared<Variant>(std::move(feeds), std::move(items), epoch, threads,
                                           std::move(plan));
  variants_.push_front(variant);
  if (std::ssize(variants_) > executor_.max_plans) variants_.pop_back();
  return variant;
}

// A loop whose shapes keep changing gets one plan for them all, and not one for each round.
bool Subroutine::Generalizes() const {
  return caller_ != nullptr && std::ssize(variants_) >= executor_.max_plans;
}

absl::Status Subroutine::LayGroundwork(int64_t epoch, const RunOptions& options) {
  Groundwork groundwork = {.program = program_, .epoch = epoch};
  Program& program = groundwork.program;
  Tensors feeds;
  for (size_t i = 0; const Tensor& seen : variants_.front()->feeds) {
    const std::optional<Spec>& accepts = program.feeds[i++].accepts;
    feeds.push_back(Tensor::Abstract(accepts.value_or(Spec{seen.dtype(), Shape::UnknownRank()})));
  }
  GRAPHKIT_RETURN_IF_ERROR(InferAhead(feeds, program, StopConditionOf(options)));
  BypassIdentities(program);
  program.Compact();
  for (const NodeId id : program.order) {
    if (program.steps[id].kind != Step::Kind::kConstant) continue;
    for (const Tensor& constant : program.steps[id].outputs)
      groundwork.pins.push_back(executor_.weights.Pin(constant));
  }
  groundwork_ = std::move(groundwork);
  return absl::OkStatus();
}

Tensors Subroutine::FeedsFor(const Tensors& arguments) {
  constants_.resize(arguments.size());
  Tensors feeds;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!constants_[i].has_data() || !Fits(constants_[i], arguments[i])) constants_[i] = {};
    Spec spec = arguments[i].spec();
    for (const auto& variant : variants_) {
      if (Generalizes() && i < variant->feeds.size())
        spec.shape = CommonShape(spec.shape, variant->feeds[i].shape());
    }
    feeds.push_back(constants_[i].has_data() ? constants_[i] : Tensor::Abstract(std::move(spec)));
  }
  return feeds;
}

absl::StatusOr<Plan> Subroutine::MakePlan(const Tensors& feeds, const Shapes& items,
                                          const RunOptions& options) const {
  // An op is bound for its inputs' dtypes, which a feed without a declared one can change.
  const bool builds_on_groundwork =
      groundwork_ &&
      std::ranges::equal(groundwork_->program.feeds, feeds,
                         [&](const Program::Feed& feed, const Tensor& value) {
                           return groundwork_->program.value({feed.node})->dtype() == value.dtype();
                         });
  Program program = builds_on_groundwork ? groundwork_->program : program_;
  for (size_t i = 0; i < std::min(items.size(), program.feeds.size()); ++i)
    program.feeds[i].item = items[i];
  const StopCondition stop = StopConditionOf(options);
  GRAPHKIT_RETURN_IF_ERROR(RunPasses({.feeds = feeds,
                                      .level = executor_.level,
                                      .fuses = executor_.fuses,
                                      .only_onednn = executor_.only_onednn,
                                      .placer = executor_.placer.get(),
                                      .weights = executor_.weights,
                                      .stop = stop,
                                      .verifies = kIsDebugBuild || options.plans != nullptr},
                                     program));
  const std::string steps = options.plans != nullptr ? ToString(program) : "";
  GRAPHKIT_ASSIGN_OR_RETURN(Plan plan, Plan::Make(std::move(program), stop));
  if (options.plans != nullptr)
    options.plans->push_back(Cat(HeadingOf(plan, caller_ != nullptr, scope_), steps));
  return plan;
}

absl::StatusOr<std::shared_ptr<Subroutine>> Subroutine::Callee(const CallSite& site,
                                                               const FunctionName& function,
                                                               Tensors constants,
                                                               const StopCondition& stop) {
  const Program* loop_body = site.loop_body;
  // A recursive call goes back to the plans that there are. It takes no share, to make no cycle.
  for (Subroutine* caller = this; loop_body == nullptr && caller->caller_ != nullptr;
       caller = caller->caller_) {
    if (caller->function_ == function && !function.name.empty())
      return std::shared_ptr<Subroutine>(std::shared_ptr<void>(), caller);
  }
  GRAPHKIT_ASSIGN_OR_RETURN(Program program, loop_body != nullptr
                                                 ? *loop_body
                                                 : Prune(executor_.meta, function, stop,
                                                         site.attrs.Find(kUnderXla) != nullptr));
  auto callee = std::make_shared<Subroutine>(executor_, std::move(program));
  callee->caller_ = this;
  callee->function_ = function;
  callee->scope_ = loop_body != nullptr
                       ? scope_
                       : Cat(scope_, site.node, "/", RoleOf(function, site.attrs), "/");
  if (executor_.level == Inference::kValues) callee->constants_ = std::move(constants);
  return callee;
}

}  // namespace graphkit
