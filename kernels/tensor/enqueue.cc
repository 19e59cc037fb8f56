#include "graphkit/kernels/tensor/enqueue.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "graphkit/kernels/tensor/rows.h"

namespace graphkit::gpu {
namespace {

Operands AddressesOf(OperandList tensors) {
  Operands addresses{};
  for (size_t k = 0; k < tensors.size(); ++k) {
    GRAPHKIT_CHECK(tensors[k]->is_null() || tensors[k]->device() == tensors[0]->device());
    addresses[k] = const_cast<std::byte*>(tensors[k]->bytes());
  }
  return addresses;
}

void EnqueueAt(Device& device, const Task& task, const Operands& addresses) {
  device.Launch([&](Backend& backend) { backend.Prepare(task, {}).enqueue(addresses, nullptr); });
}

// Calls visit(grid, addresses) for grids that cover `axes`: just once, unless there are too many.
// `widths` are the sizes of the units that strides count in.
void ForEachGrid(const MergedAxes& axes, const Operands& addresses, const Grid::Offsets& widths,
                 absl::FunctionRef<void(const Grid&, const Operands&)> visit) {
  Grid grid = {.rank = std::min<int>(static_cast<int>(axes.size()), Grid::kMaxRank)};
  Dims outer;
  for (int i = 0; i < std::ssize(axes); ++i) {
    if (i >= grid.rank) {
      outer.push_back(axes[i].size);
      continue;
    }
    grid.count *= grid.sizes[i] = axes[i].size;
    grid.strides[i] = axes[i].stride;
  }
  for (int64_t part = 0; part < Shape(outer).num_elements(); ++part) {
    Operands moved = addresses;
    for (int i = grid.rank; const int64_t coordinate : Shape(outer).IndexOf(part)) {
      for (int k = 0; k < Grid::kMaxOperands; ++k)
        moved[k] = static_cast<std::byte*>(moved[k]) + coordinate * axes[i].stride[k] * widths[k];
      ++i;
    }
    visit(grid, moved);
  }
}

// Counts in the widest words that the strides allow, and returns their width.
int Widen(MergedAxes& axes, int64_t width, const Tensor& to, const Tensor& from) {
  if (axes[0].stride[0] != 1 || axes[0].stride[1] != 1) return static_cast<int>(width);
  int64_t multiples = axes[0].size;
  for (const MergedAxis& axis : absl::MakeSpan(axes).subspan(1))
    multiples |= axis.stride[0] | axis.stride[1];
  const int word = WidestWord({multiples * width}, {&to, &from});
  const int64_t factor = word / width;
  axes[0].size /= factor;
  for (MergedAxis& axis : absl::MakeSpan(axes).subspan(1)) {
    for (int64_t& stride : axis.stride) stride /= factor;
  }
  if (axes[0].size == 1 && axes.size() > 1) axes.erase(axes.begin());
  return word;
}

// Narrow matrices would leave most of each tile empty.
std::optional<TransposeTask> AsTransposition(MergedAxes axes, int width, OperandList operands) {
  constexpr int64_t kLeastSide = 12;
  if (width > 8 || axes.size() < 2 || axes.size() > 3) return std::nullopt;
  const int64_t rows = axes[0].size;
  const int64_t columns = axes[1].size;
  const auto has = [&](size_t i, int64_t to, int64_t from) {
    return i == axes.size() || (axes[i].stride[0] == to && axes[i].stride[1] == from);
  };
  if (std::min(rows, columns) < kLeastSide || !has(0, 1, columns) || !has(1, rows, 1) ||
      !has(2, rows * columns, rows * columns))
    return std::nullopt;
  return TransposeTask{
      .batch = axes.size() == 3 ? axes[2].size : 1,
      .rows = rows,
      .columns = columns,
      .width = width,
      .in_fours = WidestWord({rows * width, columns * width}, operands) >= 4 * width};
}

// BLAS sees a row-major matrix as its transpose. Nothing if neither rows nor columns are
// contiguous.
std::optional<GemmTask::Matrix> AsTransposedMatrix(const Tensor& x) {
  const int64_t rows = x.dim(-2);
  const int64_t columns = x.dim(-1);
  const int64_t down = x.strides()[x.rank() - 2];
  const int64_t across = x.strides()[x.rank() - 1];
  if ((columns == 1 || across == 1) && (rows == 1 || down >= columns))
    return GemmTask::Matrix{.is_transposed = false, .ld = rows == 1 ? columns : down};
  if ((rows == 1 || down == 1) && (columns == 1 || across >= rows))
    return GemmTask::Matrix{.is_transposed = true, .ld = columns == 1 ? rows : across};
  return std::nullopt;
}

// The first element of each matrix.
Tensor Corners(const Tensor& x) {
  const auto without_last_two = [](const Dims& dims) { return Dims(dims.begin(), dims.end() - 2); };
  return x.Restride(without_last_two(x.shape().dims()), without_last_two(x.strides()));
}

}  // namespace

bool Computes(DType dtype) {
  using enum DType;
  return std::ranges::count(
             std::array{kFloat32, kFloat16, kBFloat16, kInt32, kInt64, kInt8, kUInt8, kBool},
             dtype) > 0;
}

int WidestWord(std::initializer_list<int64_t> byte_counts, OperandList addresses) {
  uint64_t bits = 16;
  for (const int64_t count : byte_counts) bits |= count;
  for (const Tensor* tensor : addresses) bits |= reinterpret_cast<uintptr_t>(tensor->bytes());
  return 1 << std::countr_zero(bits);
}

absl::StatusOr<Launch> Prepare(Device& device, const Task& task, const Arithmetic& arithmetic) {
  Launch launch;
  device.Do([&](Backend& backend) { launch = backend.Prepare(task, arithmetic); });
  GRAPHKIT_RETURN_IF_ERROR(device.TakeError());
  if (absl::string_view(launch.implementation) == kPlainLoops) device.NoteDeclinedTask();
  return launch;
}

absl::Status Enqueue(const Launch& launch, OperandList operands, Scratch& scratch) {
  Tensor workspace;
  if (launch.workspace_bytes > 0) {
    GRAPHKIT_ASSIGN_OR_RETURN(workspace, scratch.Take(DType::kUInt8, {launch.workspace_bytes}));
  }
  Device& device = *(*operands.begin())->device();
  device.Launch(
      [&](Backend&) { launch.enqueue(AddressesOf(operands), workspace.mutable_bytes()); });
  return device.TakeError();
}

void Enqueue(const Task& task, OperandList operands) {
  EnqueueAt(*(*operands.begin())->device(), task, AddressesOf(operands));
}

void EnqueueCopy(const Tensor& from, const Tensor& to) {
  GRAPHKIT_CHECK(!to.is_read_only());
  if (to.size() == 0) return;
  MergedAxes axes = MergeAxes({&to, from.is_null() ? &to : &from});
  const int width = Widen(axes, SizeOf(to.dtype()), to, from);
  if (const auto transposition = AsTransposition(axes, width, {&to, &from}))
    return Enqueue(*transposition, {&to, &from});
  ForEachGrid(axes, AddressesOf({&to, &from}), {width, from.is_null() ? 0 : width},
              [&](const Grid& grid, const Operands& addresses) {
                EnqueueAt(*to.device(), CopyTask{.grid = grid, .width = width}, addresses);
              });
}

void EnqueueMap(ScalarFunction function, OperandList inputs, const Tensor& out, float alpha) {
  if (out.size() == 0) return;
  absl::InlinedVector<const Tensor*, Grid::kMaxOperands> operands = {&out};
  operands.insert(operands.end(), inputs.begin(), inputs.end());
  MapTask task = {
      .function = function, .is_float = IsFloat(inputs.back()->dtype()), .alpha = alpha};
  GRAPHKIT_CHECK(task.is_float ||
                 scalar::FactsOf(function).gpu_domain == scalar::GpuDomain::kNumbers);
  Grid::Offsets widths{};
  for (size_t k = 0; k < operands.size(); ++k)
    widths[k] = SizeOf(task.dtypes[k] = operands[k]->dtype());
  ForEachGrid(MergeAxes(operands), AddressesOf(operands), widths,
              [&](const Grid& grid, const Operands& addresses) {
                task.grid = grid;
                EnqueueAt(*out.device(), task, addresses);
              });
}

// In column-major terms, the transpose of out is that of b times that of a.
absl::Status EnqueueProduct(const Tensor& a, const Tensor& b, const Tensor& out,
                            const Arithmetic& arithmetic, Scratch& scratch) {
  Device& device = *out.device();
  if (a.dim(-1) == 0) return EnqueueCopy({}, out), device.TakeError();
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor left, AsTransposedMatrix(a) ? a : scratch.Contiguous(a));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor right, AsTransposedMatrix(b) ? b : scratch.Contiguous(b));
  GemmTask task = {.dtype = out.dtype(),
                   .m = out.dim(-1),
                   .n = out.dim(-2),
                   .k = a.dim(-1),
                   .a = *AsTransposedMatrix(right),
                   .b = *AsTransposedMatrix(left),
                   .c = *AsTransposedMatrix(out)};
  // One call covers the innermost batch axis.
  const std::array<Tensor, 3> corners = {Corners(out), Corners(right), Corners(left)};
  MergedAxes axes = MergeAxes({corners.data(), &corners[1], &corners[2]});
  task.batch = axes[0].size;
  for (int k = 0; GemmTask::Matrix * matrix : {&task.c, &task.a, &task.b})
    matrix->batch_stride = task.batch == 1 ? 0 : axes[0].stride[k++];
  axes.erase(axes.begin());
  const int64_t width = SizeOf(out.dtype());
  int64_t moves = 0;
  for (const MergedAxis& axis : axes) moves |= axis.stride[0] | axis.stride[1] | axis.stride[2];
  task.alignment = WidestWord({moves * width}, {&out, &left, &right});
  axes.insert(axes.begin(), Grid::kMaxRank, {.size = 1});

  GRAPHKIT_ASSIGN_OR_RETURN(const Launch launch, Prepare(device, task, arithmetic));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor workspace,
                            scratch.Take(DType::kUInt8, {launch.workspace_bytes}));
  ForEachGrid(
      axes, AddressesOf({&out, &right, &left}), {width, width, width},
      [&](const Grid& /*grid*/, const Operands& addresses) {
        device.Launch([&](Backend&) { launch.enqueue(addresses, workspace.mutable_bytes()); });
      });
  return device.TakeError();
}

}  // namespace graphkit::gpu
