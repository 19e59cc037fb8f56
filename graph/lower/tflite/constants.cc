#include "graphkit/graph/lower/tflite/constants.h"

#include <cstring>

namespace graphkit::lower::tflite {
namespace {

constexpr int64_t kMostDenseBytes = int64_t{1} << 30;

// The levels are the tensor's axes and then those of its blocks, in the order of the traversal.
// Each is dense, or lists the indices that each of its parents has.
class Densifier {
 public:
  Densifier(const Graph& graph, const Node& node)
      : values_(RequiredAttr<Tensor>(graph, node, "value")) {
    const auto shape = RequiredAttr<Shape>(graph, node, "sparsity.shape");
    const auto order = RequiredAttr<Dims>(graph, node, "sparsity.traversal_order");
    const auto blocked = RequiredAttr<Dims>(graph, node, "sparsity.block_map");
    Take(shape.Validate());
    Ensure(order.size() == shape.rank() + blocked.size() && order.size() <= Shape::kMaxRank &&
               values_.dtype() != DType::kString,
           "its sparsity is damaged");
    Ensure(shape.num_elements() * SizeOf(values_.dtype()) <= kMostDenseBytes,
           "with its zeros it takes over ", FormatBytes(kMostDenseBytes));
    dense_ = Take(Tensor::Zeros(values_.dtype(), shape));

    Dims block_sizes(shape.rank(), 1);
    for (size_t i = 0; i < order.size(); ++i) {
      const std::string name = Cat("sparsity.", i, ".");
      Level& level =
          levels_.emplace_back(Level{.size = AttrAs<int64_t>(graph, node, name + "size")});
      if (!level.size) {
        level.segments = RequiredAttr<Tensor>(graph, node, name + "segments").ToVector<int32_t>();
        level.indices = RequiredAttr<Tensor>(graph, node, name + "indices").ToVector<int32_t>();
      }
      if (order[i] >= shape.rank())
        block_sizes.at(blocked.at(order[i] - shape.rank())) = level.size.value_or(1);
    }
    for (size_t i = 0; i < order.size(); ++i) {
      const bool is_block = order[i] >= shape.rank();
      const int64_t axis = is_block ? blocked[order[i] - shape.rank()] : order[i];
      levels_[i].stride = dense_.strides().at(axis) * (is_block ? 1 : block_sizes[axis]);
    }
  }

  Tensor Run() && {
    Visit(0, 0, 0);
    return std::move(dense_);
  }

 private:
  struct Level {
    std::optional<int64_t> size;
    std::vector<int32_t> segments;
    std::vector<int32_t> indices;
    int64_t stride = 0;
  };

  // NOLINTNEXTLINE(misc-no-recursion): there is a limit to the rank.
  void Visit(size_t depth, int64_t parent, int64_t offset) {
    Ensure(++visits_ <= (std::ssize(levels_) + 1) * (dense_.size() + 1), "its sparsity is damaged");
    if (depth == levels_.size()) {
      Ensure(offset >= 0 && offset < dense_.size() && next_ < values_.size(),
             "its sparsity is damaged");
      const int64_t width = SizeOf(dense_.dtype());
      std::memcpy(dense_.mutable_bytes() + offset * width, values_.bytes() + next_++ * width,
                  width);
      return;
    }
    const Level& level = levels_[depth];
    const int64_t first = level.size ? parent * *level.size : level.segments.at(parent);
    const int64_t count = level.size ? *level.size : level.segments.at(parent + 1) - first;
    for (int64_t i = 0; i < count; ++i)
      Visit(depth + 1, first + i,
            offset + level.stride * (level.size ? i : level.indices.at(first + i)));
  }

  const Tensor values_;
  Tensor dense_;
  std::vector<Level> levels_;
  int64_t next_ = 0;
  int64_t visits_ = 0;
};

}  // namespace

Endpoint TranslateConstant(Writer& out, const Graph& graph, const Node& node) {
  if (node.FindAttr("block_size") != nullptr) Refuse("quantisation by blocks");
  if (node.FindAttr("custom_quantization") != nullptr) Refuse("a custom quantisation");
  const Tensor unpacked = UnpackedValue(graph, node);
  if (node.FindAttr("sparsity.shape") == nullptr)
    return unpacked.is_null() ? out.StoredConstant(graph, node) : out.Constant(unpacked);
  if (node.FindAttr(Cat("value", native::kPackedDType)) != nullptr)
    Refuse("a sparse tensor of this dtype");
  return out.Constant(Densifier(graph, node).Run());
}

}  // namespace graphkit::lower::tflite
