#include "graphkit/kernels/cpu/row_program.h"

#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/tensor/memory.h"

namespace graphkit::cpu {
namespace {

using Extent = RowProgram::Extent;

class Compiled {
 public:
  explicit Compiled(const RowProgram& program) : program_(program), extents_(program.inputs) {
    for (const RowProgram::Step& step : program.steps) {
      extents_.push_back(step.extent);
      const auto* function = std::get_if<ScalarFunction>(&step.function);
      functions_.push_back(function != nullptr ? VectorFormOf(*function) : nullptr);
    }
    // A value for each row is a scalar to a block of one row.
    constexpr int64_t kBlock = 1024;
    block_rows_ = std::ranges::count(extents_, Extent::kRow) > 0
                      ? 1
                      : std::clamp<int64_t>(kBlock / program.columns, 1, program.rows);
    AssignBuffers();
  }

  absl::Status operator()(absl::Span<const Tensor* const> inputs, const Tensor& out,
                          Scratch& scratch) const {
    const int64_t blocks = (program_.rows + block_rows_ - 1) / block_rows_;
    const int64_t pitch = RoundUp(block_rows_ * program_.columns, 16);
    const int64_t parts = std::clamp<int64_t>(out.size() * std::ssize(functions_) >> 15, 1,
                                              std::min<int64_t>(blocks, ThreadCount()));
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor room,
                              scratch.Take(DType::kFloat32, {parts, buffers_, pitch}));
    ParallelFor(parts, INT32_MAX, [&](int64_t part, int64_t next) {
      float* own = room.mutable_data<float>().data() + part * buffers_ * pitch;
      absl::InlinedVector<float*, 64> values(extents_.size());
      for (size_t i = 0; i < values.size(); ++i) {
        if (buffer_of_[i] >= 0) values[i] = own + buffer_of_[i] * pitch;
        for (int64_t row = 0; row < block_rows_ && i < inputs.size() && buffer_of_[i] >= 0; ++row)
          std::ranges::copy(inputs[i]->data<float>(), values[i] + row * program_.columns);
      }
      for (int64_t block = blocks * part / parts; block < blocks * next / parts; ++block) {
        const int64_t row = block * block_rows_;
        for (size_t i = 0; i < inputs.size(); ++i) {
          if (buffer_of_[i] < 0) values[i] = Start(*inputs[i], extents_[i], row);
        }
        values.back() = Start(out, Extent::kElement, row);
        RunBlock(absl::MakeSpan(values),
                 std::min(block_rows_, program_.rows - row) * program_.columns);
      }
    });
    return absl::OkStatus();
  }

 private:
  // A step's buffer is free again after its last use. An input of columns has one to be repeated
  // in.
  void AssignBuffers() {
    const int inputs = static_cast<int>(program_.inputs.size());
    std::vector<int> last_use(extents_.size());
    for (int i = inputs; const RowProgram::Step& step : program_.steps)
      last_use[step.a] = last_use[step.b] = i++;
    for (const Extent extent : program_.inputs)
      buffer_of_.push_back(extent == Extent::kColumn && block_rows_ > 1 ? buffers_++ : -1);
    std::vector<int> unused;
    for (int i = inputs; const RowProgram::Step& step : program_.steps) {
      if (unused.empty()) unused.push_back(buffers_++);
      buffer_of_.push_back(unused.back());
      unused.pop_back();
      if (step.a >= inputs && last_use[step.a] == i) unused.push_back(buffer_of_[step.a]);
      if (step.b >= inputs && last_use[step.b] == i && step.b != step.a)
        unused.push_back(buffer_of_[step.b]);
      ++i;
    }
  }

  float* Start(const Tensor& x, Extent extent, int64_t row) const {
    auto* first = reinterpret_cast<float*>(const_cast<std::byte*>(x.bytes()));
    return first + (extent == Extent::kElement ? row * program_.columns
                    : extent == Extent::kRow   ? row
                                               : 0);
  }

  void RunBlock(absl::Span<float* const> values, int64_t size) const {
    const auto bytes = [&](size_t value) { return reinterpret_cast<std::byte*>(values[value]); };
    const auto moves = [&](int value) -> int64_t { return extents_[value] >= Extent::kColumn; };
    for (size_t i = 0, result = program_.inputs.size(); i < functions_.size(); ++i, ++result) {
      const RowProgram::Step& step = program_.steps[i];
      if (functions_[i] == nullptr) {
        *values[result] = Sum(values[step.a], size) / static_cast<float>(size);
      } else {
        functions_[i]({.data = {bytes(result), bytes(step.a), bytes(step.b)},
                       .step = {1, moves(step.a), moves(step.b)},
                       .size = step.extent == Extent::kRow ? 1 : size});
      }
    }
  }

  RowProgram program_;
  std::vector<Extent> extents_;  // These two are by value.
  std::vector<int> buffer_of_;
  std::vector<RowFunction> functions_;  // By step. Null for a mean.
  int64_t block_rows_ = 1;
  int buffers_ = 0;
};

}  // namespace

RowRoutine Compile(const RowProgram& program) { return Compiled(program); }

}  // namespace graphkit::cpu
