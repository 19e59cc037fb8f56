#include "graphkit/kernels/cpu/onednn.h"

#include <array>
#include <mutex>

#include "graphkit/kernels/base/fixed_team.h"
#include "graphkit/kernels/base/float_mode.h"

namespace graphkit::cpu::onednn {
namespace {

Layout ImageLayout(const Window& window, DType dtype, int64_t channels,
                   int64_t WindowAxis::* size) {
  using enum dnnl::memory::format_tag;
  constexpr std::array kChannelsFirst = {ncw, nchw, ncdhw};
  constexpr std::array kChannelsLast = {nwc, nhwc, ndhwc};
  dnnl::memory::dims dims = {window.batch, channels};
  for (const WindowAxis& axis : window.axes) dims.push_back(axis.*size);
  using Type = dnnl::memory::data_type;
  return {dims,
          dtype == DType::kInt8    ? Type::s8
          : dtype == DType::kUInt8 ? Type::u8
                                   : kFloat,
          (window.channels_first ? kChannelsFirst : kChannelsLast)[window.axes.size() - 1]};
}

}  // namespace

const dnnl::engine& Engine() {
  static const dnnl::engine& engine = *new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return engine;
}

absl::Status Guard(absl::FunctionRef<void()> body, int threads) {
  const FixedTeamScope team(threads);
  try {
    body();
    return absl::OkStatus();
  } catch (const dnnl::error& error) {
    return {error.status == dnnl_out_of_memory ? absl::StatusCode::kResourceExhausted
                                               : absl::StatusCode::kUnimplemented,
            Cat("oneDNN ", error.what())};
  }
}

Primitive::Primitive(const dnnl::primitive_desc_base& description)
    : description_(description), primitive_(description.get()), threads_(ThreadCount()) {}

absl::Status Primitive::Run(std::initializer_list<Argument> arguments, Scratch& scratch) const {
  if (ThreadCount() < threads_) {
    return absl::FailedPreconditionError(
        Cat("the kernel was set up for ", threads_, " threads, but has ", ThreadCount()));
  }
  FlushDenormalsScope flushing;
  if (threads_ > 1) flushing.ExtendToPool();
  const Layout workspace = description_.scratchpad_desc();
  GRAPHKIT_ASSIGN_OR_RETURN(
      const Tensor space,
      scratch.Take(DType::kUInt8, {static_cast<int64_t>(workspace.get_size())}));
  const auto execute = [&] {
    thread_local const dnnl::stream stream(Engine());
    std::unordered_map<int, dnnl::memory> memories;
    memories.try_emplace(DNNL_ARG_SCRATCHPAD, workspace, Engine(), space.mutable_bytes());
    for (const auto [id, data] : arguments) {
      if (data != nullptr) memories.try_emplace(id, layout(id), Engine(), const_cast<void*>(data));
    }
    primitive_.execute(stream, memories);
    dnnl::stream(stream).wait();
  };
  return Guard(execute, threads_);
}

dnnl::primitive_attr Attributes() {
  dnnl::primitive_attr attributes;
  // The library's own scratchpad belongs to the thread that made the primitive.
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

dnnl::memory::dims ToDims(absl::Span<const int64_t> dims) { return {dims.begin(), dims.end()}; }

Layout LayoutOf(const Tensor& tensor) {
  return {ToDims(tensor.shape().dims()), kFloat, ToDims(tensor.strides())};
}

Layout InputLayout(const Window& window, DType dtype) {
  return ImageLayout(window, dtype, window.in_channels, &WindowAxis::input);
}

Layout OutputLayout(const Window& window, DType dtype) {
  return ImageLayout(window, dtype, window.out_channels, &WindowAxis::output);
}

int LayoutId(const Layout& layout) {
  // Grows only with the number of distinct filter shapes that the process meets.
  static std::vector<Layout>& seen = *new std::vector<Layout>;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  const auto id = std::ranges::find(seen, layout) - seen.begin();
  if (id == std::ssize(seen)) seen.push_back(layout);
  return static_cast<int>(id);
}

bool HasVnni(int64_t lanes) {
  // An instruction set has all the bits of those that it includes.
  const auto wanted = static_cast<unsigned>(lanes == 16 ? dnnl::cpu_isa::avx512_core_vnni
                                                        : dnnl::cpu_isa::avx2_vnni);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & wanted) == wanted;
}

bool Suits(const Window& window) {
  constexpr int64_t kMaxReach = 1 << 16;
  return window.input_shape().num_elements() > 0 && window.output_shape().num_elements() > 0 &&
         std::ranges::all_of(window.axes, [](const WindowAxis& axis) {
           return std::max(axis.pad_before, axis.pad_after) < axis.extent() &&
                  std::max({axis.extent(), axis.stride, axis.dilation}) <= kMaxReach;
         });
}

Sliding::Sliding(const Window& window) {
  for (const WindowAxis& axis : window.axes) {
    sizes.push_back(axis.size);
    strides.push_back(axis.stride);
    gaps.push_back(axis.dilation - 1);
    before.push_back(axis.pad_before);
    after.push_back(axis.pad_after);
  }
}

}  // namespace graphkit::cpu::onednn
