// What follows an object detector. A box is [y1, x1, y2, x2].
#include <cmath>
#include <queue>

#include "graphkit/graph/ops/core/families.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit {
namespace {

// Corners may come in either order.
float IntersectionOverUnion(const float* a, const float* b) {
  float area_a = 1;
  float area_b = 1;
  float common = 1;
  for (const int axis : {0, 1}) {
    const auto [a_low, a_high] = std::minmax(a[axis], a[axis + 2]);
    const auto [b_low, b_high] = std::minmax(b[axis], b[axis + 2]);
    area_a *= a_high - a_low;
    area_b *= b_high - b_low;
    common *= std::max(std::min(a_high, b_high) - std::max(a_low, b_low), 0.0F);
  }
  return area_a <= 0 || area_b <= 0 ? 0 : common / (area_a + area_b - common);
}

struct Suppression {
  int64_t limit = 0;
  float overlap = 0;
  float least_score = -INFINITY;
  float sigma = 0;  // If positive, overlapping boxes lose score instead of being dropped.
};

struct Candidate {
  // The best comes first in a queue, and of equals the earliest.
  friend bool operator<(const Candidate& a, const Candidate& b) {
    return a.score != b.score ? a.score < b.score : a.box > b.box;
  }

  int32_t box;
  float score;
  size_t compared = 0;  // With this many of the chosen.
};

std::vector<Candidate> Suppress(const float* boxes, absl::Span<const float> scores,
                                const Suppression& rule) {
  std::priority_queue<Candidate> queue;
  for (int32_t i = 0; i < std::ssize(scores); ++i) {
    if (scores[i] > rule.least_score) queue.push({.box = i, .score = scores[i]});
  }
  std::vector<Candidate> chosen;
  while (std::ssize(chosen) < rule.limit && !queue.empty()) {
    Candidate next = queue.top();
    queue.pop();
    const float before = next.score;
    for (size_t k = chosen.size(); k > next.compared && next.score > rule.least_score; --k) {
      const float overlap =
          IntersectionOverUnion(boxes + 4L * next.box, boxes + 4L * chosen[k - 1].box);
      if (rule.sigma > 0) {
        next.score *= std::exp(-0.5F / rule.sigma * overlap * overlap);
      } else if (overlap > rule.overlap) {
        next.score = -INFINITY;
      }
    }
    next.compared = chosen.size();
    if (next.score == before) {
      chosen.push_back(next);
    } else if (next.score > rule.least_score) {
      queue.push(next);
    }
  }
  return chosen;
}

// Each version adds an input or an output to the one before.
template <int kVersion>
absl::StatusOr<Shapes> SuppressionShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape scores, c.WithRank(1, 1, "the scores"));
  GRAPHKIT_REQUIRE(Compatible(c.shape(0), {scores[0], 4}), "boxes of shape ", c.shape(0),
                   " do not suit scores of shape ", scores);
  for (int i = 2; i < c.num_inputs(); ++i)
    GRAPHKIT_RETURN_IF_ERROR(c.WithRank(i, 0, Cat("input ", i)).status());
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t limit, c.SizeValue(2, "the number of boxes"));
  Shapes shapes(kVersion == 5 ? 2 : 1,
                {c.attrs().GetOr("pad_to_max_output_size", false) ? limit : kUnknownDim});
  if (kVersion >= 4) shapes.emplace_back();
  return shapes;
}

template <int kVersion>
absl::StatusOr<Tensors> NonMaxSuppression(const EvaluateContext& c) {
  Tensors floats;
  for (const Tensor* input : c.inputs()) {
    GRAPHKIT_ASSIGN_OR_RETURN(floats.emplace_back(), Cast(*input, DType::kFloat32));
  }
  const auto scalar = [&](int i, float fallback) {
    return i < c.num_inputs() ? floats[i].data<float>()[0] : fallback;
  };
  const Suppression rule = {.limit = c.input(2).data<int32_t>()[0],
                            .overlap = scalar(3, c.attrs().GetOr("iou_threshold", 0.0F)),
                            .least_score = scalar(4, -INFINITY),
                            .sigma = scalar(5, 0)};
  GRAPHKIT_REQUIRE(rule.overlap >= 0 && rule.overlap <= 1,
                   "the overlap threshold must be in [0, 1], not ", rule.overlap);
  GRAPHKIT_REQUIRE(rule.sigma >= 0, "sigma must not be negative");
  const std::vector<Candidate> chosen =
      Suppress(floats[0].data<float>().data(), floats[1].data<float>(), rule);

  const Shape count = {c.attrs().GetOr("pad_to_max_output_size", false) ? rule.limit
                                                                        : std::ssize(chosen)};
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor indices, Tensor::Zeros(DType::kInt32, count));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor scores, Tensor::Zeros(DType::kFloat32, count));
  std::ranges::transform(chosen, indices.mutable_data<int32_t>().begin(), &Candidate::box);
  std::ranges::transform(chosen, scores.mutable_data<float>().begin(), &Candidate::score);
  Tensors results = {indices};
  if (kVersion == 5) {
    GRAPHKIT_ASSIGN_OR_RETURN(results.emplace_back(), Cast(scores, c.dtype(1)));
  }
  if (kVersion >= 4) results.push_back(Tensor::Scalar(static_cast<int32_t>(chosen.size())));
  return results;
}

template <int kVersion>
Op SuppressionOp(absl::string_view name) {
  return {
      .name = name, .shape = SuppressionShape<kVersion>, .evaluate = NonMaxSuppression<kVersion>};
}

absl::StatusOr<Shapes> CropShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape images, c.WithRank(0, 4, "the images"));
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape owners, c.WithRank(2, 1, "the box indices"));
  GRAPHKIT_REQUIRE(Compatible(c.shape(1), {owners[0], 4}), "boxes of shape ", c.shape(1),
                   " do not suit indices of shape ", owners);
  GRAPHKIT_ASSIGN_OR_RETURN(Shape size, c.ShapeValue(3, "the crop size"));
  if (!size.has_rank()) size = Shape::UnknownDims(2);
  GRAPHKIT_REQUIRE(
      size.rank() == 2 && size[0] != 0 && size[1] != 0 && images[1] != 0 && images[2] != 0,
      "cannot crop ", images, " to ", size);
  return Shapes{Shape{owners[0], size[0], size[1], images[3]}};
}

// Where the i-th of `count` samples between two relative positions falls on an axis. In float32,
// as in TensorFlow, because the rounding decides whether the edge is inside.
std::optional<float> SamplePosition(float from, float to, int64_t i, int64_t count, int64_t size) {
  const auto last = static_cast<float>(size - 1);
  const float position =
      count > 1 ? from * last +
                      static_cast<float>(i) * ((to - from) * last / static_cast<float>(count - 1))
                : 0.5F * (from + to) * last;
  return position >= 0 && position <= last ? std::optional(position) : std::nullopt;
}

absl::Status CropCpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor images, Cast(c.input(0), DType::kFloat32));
  const Shape& in = images.shape();
  const Shape& crops = c.output().shape();
  const bool nearest = c.attr<std::string>("method") == "nearest";
  const float outside = c.attr<float>("extrapolation_value");
  const float* pixels = images.data<float>().data();
  float* out = c.output().mutable_data<float>().data();
  for (int64_t b = 0; b < crops[0]; ++b) {
    const float* box = &c.input(1).data<float>()[4 * b];
    const int64_t image = c.input(2).data<int32_t>()[b];
    GRAPHKIT_REQUIRE(image >= 0 && image < in[0], "box ", b, " is in image ", image, ", of ",
                     in[0]);
    GRAPHKIT_REQUIRE(std::all_of(box, box + 4, [](float x) { return std::isfinite(x); }), "box ", b,
                     " is not finite");
    const auto pixel = [&](float y, float x) {
      return pixels + ((image * in[1] + std::min(static_cast<int64_t>(y), in[1] - 1)) * in[2] +
                       std::min(static_cast<int64_t>(x), in[2] - 1)) *
                          in[3];
    };
    for (int64_t at = 0; at < crops[1] * crops[2] && in[3] > 0; ++at, out += in[3]) {
      const auto y = SamplePosition(box[0], box[2], at / crops[2], crops[1], in[1]);
      const auto x = SamplePosition(box[1], box[3], at % crops[2], crops[2], in[2]);
      if (!y || !x) {
        std::fill_n(out, in[3], outside);
      } else if (nearest) {
        std::copy_n(pixel(std::round(*y), std::round(*x)), in[3], out);
      } else {
        const auto across = [&](float row, int64_t k) {
          const float left = pixel(row, std::floor(*x))[k];
          return left + (pixel(row, std::ceil(*x))[k] - left) * (*x - std::floor(*x));
        };
        for (int64_t k = 0; k < in[3]; ++k) {
          const float top = across(std::floor(*y), k);
          out[k] = top + (across(std::ceil(*y), k) - top) * (*y - std::floor(*y));
        }
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<Op> DetectionOps() {
  return {
      {.name = "CropAndResize", .shape = CropShape, .cpu = CropCpu},
      SuppressionOp<1>("NonMaxSuppression"),
      SuppressionOp<2>("NonMaxSuppressionV2"),
      SuppressionOp<3>("NonMaxSuppressionV3"),
      SuppressionOp<4>("NonMaxSuppressionV4"),
      SuppressionOp<5>("NonMaxSuppressionV5"),
  };
}

}  // namespace graphkit
