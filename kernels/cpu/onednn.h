// What the oneDNN kernels share, and all that differs between its versions 2 and 3.
#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "dnnl.hpp"
#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/common/window.h"
#include "graphkit/kernels/tensor/scratch.h"

namespace graphkit::cpu::onednn {

using Layout = dnnl::memory::desc;
inline constexpr auto kFloat = dnnl::memory::data_type::f32;

const dnnl::engine& Engine();

// Runs `body`, and turns what oneDNN throws into a status. oneDNN splits its work for the threads
// that it is told of and skips the share of any that OpenMP withholds, so `body` gets exactly
// `threads`, which is at most ThreadCount().
absl::Status Guard(absl::FunctionRef<void()> body, int threads = ThreadCount());

// A primitive that several threads can run at once, each with its own Scratch.
class Primitive {
 public:
  struct Argument {
    int id;  // DNNL_ARG_*
    const void* data;
  };

  Primitive() = default;
  // Throws. `description` must have been made with Attributes(), in the same Guard().
  explicit Primitive(const dnnl::primitive_desc_base& description);

  Layout layout(int argument) const {
    return description_.query_md(dnnl::query::exec_arg_md, argument);
  }
  std::string implementation() const { return description_.impl_info_str(); }
  absl::Status Run(std::initializer_list<Argument> arguments, Scratch& scratch) const;

 private:
  dnnl::primitive_desc_base description_;
  dnnl::primitive primitive_;
  int threads_ = 1;  // How many it has split its work for.
};

dnnl::primitive_attr Attributes();

dnnl::memory::dims ToDims(absl::Span<const int64_t> dims);
// Of a float32 tensor with any non-negative strides.
Layout LayoutOf(const Tensor& tensor);
// `dtype` is float32, int8 or uint8.
Layout InputLayout(const Window& window, DType dtype = DType::kFloat32);
Layout OutputLayout(const Window& window, DType dtype = DType::kFloat32);

// A number that is the same for equal layouts, and only for them. Thread-safe.
int LayoutId(const Layout& layout);

// False for empty tensors, windows that can lie wholly on padding, and sizes beyond oneDNN's ints.
bool Suits(const Window& window);

// Whether the processor has VNNI for vectors of this many floats, and oneDNN may use it.
bool HasVnni(int64_t lanes);

// A Window in oneDNN's terms.
struct Sliding {
  explicit Sliding(const Window& window);

  dnnl::memory::dims sizes, strides, gaps, before, after;
};

// Version 2 describes an operation in two steps, and version 3 in one.
template <typename Operation, typename... Args>
typename Operation::primitive_desc Describe(const dnnl::primitive_attr& attributes,
                                            const Args&... args) {
#if DNNL_VERSION_MAJOR < 3
  return {typename Operation::desc(args...), attributes, Engine()};
#else
  return {Engine(), args..., attributes};
#endif
}

template <typename... Args>
dnnl::convolution_backward_data::primitive_desc DescribeTransposed(
    const dnnl::convolution_forward::primitive_desc& forward, const Args&... args) {
#if DNNL_VERSION_MAJOR < 3
  return {dnnl::convolution_backward_data::desc(args...), Attributes(), Engine(), forward};
#else
  return {Engine(), args..., forward, Attributes()};
#endif
}

#if DNNL_VERSION_MAJOR < 3
using Pooling = dnnl::pooling_v2_forward;
inline dnnl::memory::dims DimsOf(const Layout& layout) { return layout.dims(); }
#else
using Pooling = dnnl::pooling_forward;
inline dnnl::memory::dims DimsOf(const Layout& layout) { return layout.get_dims(); }
#endif

}  // namespace graphkit::cpu::onednn
