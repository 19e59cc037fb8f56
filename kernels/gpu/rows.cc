// Row programs and attention.
#include "graphkit/kernels/gpu/routines.h"

namespace graphkit::gpu {
namespace {

static_assert(RowProgram::kMostSteps == RowsTask::kMostSteps);

// Gives each value a slot, which a later step takes over once the value is dead.
void AssignSlots(const RowProgram& program, RowsTask& task) {
  std::vector<size_t> last_use(program.inputs.size() + program.steps.size());
  for (size_t i = 0; i < program.steps.size(); ++i)
    last_use[program.steps[i].a] = last_use[program.steps[i].b] = i;
  std::vector<uint8_t> slots;  // By value.
  std::vector<bool> is_mean(program.inputs.size(), false);
  std::vector<uint8_t> free;
  while (slots.size() < program.inputs.size()) slots.push_back(task.slot_count++);
  for (size_t i = 0; i < program.steps.size(); ++i) {
    const RowProgram::Step& step = program.steps[i];
    const auto* function = std::get_if<ScalarFunction>(&step.function);
    const auto release = [&](int value) {
      if (last_use[value] == i && !is_mean[value]) free.push_back(slots[value]);
    };
    release(step.a);
    if (step.b != step.a) release(step.b);
    is_mean.push_back(function == nullptr);
    if (is_mean.back() || free.empty()) free.push_back(task.slot_count++);
    slots.push_back(free.back());
    free.pop_back();
    task.steps[i] = {.function = function != nullptr ? *function : ScalarFunction::kIdentity,
                     .is_mean = is_mean.back(),
                     .a = slots[step.a],
                     .b = slots[step.b],
                     .out = slots.back()};
  }
}

Tensor Viewed(const Tensor& x, const Attention::View& view, const Shape& shape) {
  const Tensor rest = x.Reshape({x.size()}).Slice(0, view.offset, x.size() - view.offset);
  return rest.Restride(shape, view.strides);
}

// Whether each row is contiguous and starts at a multiple of 16 bytes.
bool HasAlignedRows(const Tensor& x) {
  const Dims& strides = x.strides();
  return x.IsAligned() && strides[3] == 1 && (strides[0] | strides[1] | strides[2]) % 4 == 0;
}

AttentionTask::Strides StridesOf(const Tensor& x) {
  return {x.strides()[0], x.strides()[1], x.strides()[2], x.strides()[3]};
}

}  // namespace

RowRoutine Compile(const RowProgram& program) {
  using enum RowProgram::Extent;
  RowsTask task = {.rows = program.rows,
                   .columns = program.columns,
                   .input_count = static_cast<int>(program.inputs.size()),
                   .step_count = static_cast<int>(program.steps.size())};
  // A single column is turned into a row, along which threads can take several elements at once.
  const bool turns = program.columns == 1;
  if (turns) std::swap(task.rows, task.columns);
  for (int i = 0; const RowProgram::Extent extent : program.inputs) {
    RowsTask::Input& input =
        task.inputs[i++] = {.has_rows = extent == kRow || extent == kElement,
                            .has_columns = extent == kColumn || extent == kElement};
    if (turns) std::swap(input.has_rows, input.has_columns);
  }
  AssignSlots(program, task);
  return [task](absl::Span<const Tensor* const> inputs, const Tensor& out, Scratch& /*scratch*/) {
    absl::InlinedVector<const Tensor*, 8> operands = {&out};
    operands.insert(operands.end(), inputs.begin(), inputs.end());
    Enqueue(task, operands);
    return absl::OkStatus();
  };
}

bool CanAttend(const Attention& attention) {
  constexpr int64_t kMostKeys = 1 << 15;  // One block goes through them all, in float32.
  const auto suits = [](int64_t depth) {
    return depth % 4 == 0 && depth <= AttentionTask::kMostDepth;
  };
  return attention.keys <= kMostKeys && suits(attention.depth) && suits(attention.value_depth) &&
         attention.adjustments.size() <= AttentionTask::kMostAdjustments;
}

absl::Status Attend(const Attention& attention, absl::Span<const Tensor* const> inputs,
                    const Tensor& out, Scratch& scratch) {
  std::vector<Tensor> views = {Viewed(out, attention.output, attention.ShapeOfOutput())};
  for (size_t i = 0;
       const Shape& shape : {attention.ShapeOfQ(), attention.ShapeOfK(), attention.ShapeOfV()}) {
    const Tensor view = Viewed(*inputs[i], attention.inputs[i], shape);
    GRAPHKIT_ASSIGN_OR_RETURN(views.emplace_back(),
                              HasAlignedRows(view) ? view : scratch.Contiguous(view));
    ++i;
  }
  AttentionTask task = {.outer = attention.outer,
                        .inner = attention.inner,
                        .queries = attention.queries,
                        .keys = attention.keys,
                        .depth = static_cast<int>(attention.depth),
                        .value_depth = static_cast<int>(attention.value_depth),
                        .q_scale = attention.q_scale,
                        .k_scale = attention.k_scale,
                        .out = StridesOf(views[0]),
                        .q = StridesOf(views[1]),
                        .k = StridesOf(views[2]),
                        .v = StridesOf(views[3])};
  for (const auto& [function, keeps_where, filler] : attention.adjustments) {
    const size_t i = views.size() - 1;
    views.push_back(Viewed(*inputs[i], attention.inputs[i], attention.ShapeOfScores()));
    task.adjustments[task.adjustment_count++] = {function, keeps_where, filler,
                                                 StridesOf(views.back())};
  }
  std::vector<const Tensor*> operands(views.size());
  std::ranges::transform(views, operands.begin(), [](const Tensor& view) { return &view; });
  Enqueue(task, operands);
  return absl::OkStatus();
}

}  // namespace graphkit::gpu
