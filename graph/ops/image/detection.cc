// What follows an object detector. A box is [y1, x1, y2, x2].
#include <cmath>
#include <queue>

#include "graphkit/graph/ops/core/families.h"
#include "graphkit/graph/ops/core/results.h"
#include "graphkit/kernels/base/parallel.h"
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

// `scores` is a vector of float32, with any stride.
std::vector<Candidate> Suppress(const Tensor& scores, const Suppression& rule,
                                absl::FunctionRef<float(int64_t, int64_t)> overlap_of) {
  std::priority_queue<Candidate> queue;
  const auto* first = reinterpret_cast<const float*>(scores.bytes());
  for (int32_t i = 0; i < scores.dim(0); ++i) {
    if (const float score = first[i * scores.strides()[0]]; score > rule.least_score)
      queue.push({.box = i, .score = score});
  }
  std::vector<Candidate> chosen;
  while (std::ssize(chosen) < rule.limit && !queue.empty()) {
    Candidate next = queue.top();
    queue.pop();
    const float before = next.score;
    for (size_t k = chosen.size(); k > next.compared && next.score > rule.least_score; --k) {
      const float overlap = overlap_of(next.box, chosen[k - 1].box);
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
  const float* boxes = floats[0].data<float>().data();
  const std::vector<Candidate> chosen = Suppress(floats[1], rule, [&](int64_t a, int64_t b) {
    return IntersectionOverUnion(boxes + 4 * a, boxes + 4 * b);
  });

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

absl::StatusOr<Shapes> GivenOverlapsShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape scores, c.WithRank(1, 1, "the scores"));
  GRAPHKIT_REQUIRE(Compatible(c.shape(0), {scores[0], scores[0]}), "overlaps of shape ", c.shape(0),
                   " do not suit scores of shape ", scores);
  for (const int i : {2, 3, 4})
    GRAPHKIT_RETURN_IF_ERROR(c.WithRank(i, 0, Cat("input ", i)).status());
  return UnknownVectors(1);
}

absl::StatusOr<Tensors> SuppressByGivenOverlaps(const EvaluateContext& c) {
  const Suppression rule = {.limit = c.input(2).data<int32_t>()[0],
                            .overlap = c.input(3).data<float>()[0],
                            .least_score = c.input(4).data<float>()[0]};
  const float* overlaps = c.input(0).data<float>().data();
  const auto overlap_of = [&](int64_t a, int64_t b) { return overlaps[a * c.shape(0)[1] + b]; };
  Dims boxes;
  for (const Candidate& chosen : Suppress(c.input(1), rule, overlap_of))
    boxes.push_back(chosen.box);
  return Results({IntVectorOf(boxes, DType::kInt32)});
}

// The boxes are [image, box, class, 4], where all classes may share one, and the scores are [image,
// box, class].
absl::StatusOr<Shapes> CombinedShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape boxes, c.WithRank(0, 4, "the boxes"));
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape scores, c.WithRank(1, 3, "the scores"));
  GRAPHKIT_REQUIRE(Compatible(boxes, {scores[0], scores[1], boxes[2] == 1 ? 1 : scores[2], 4}),
                   "boxes of shape ", boxes, " do not suit scores of shape ", scores);
  for (const int i : {4, 5}) GRAPHKIT_RETURN_IF_ERROR(c.WithRank(i, 0, "each threshold").status());
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t per_class, c.SizeValue(2, "the limit for each class"));
  GRAPHKIT_ASSIGN_OR_RETURN(int64_t count, c.SizeValue(3, "the total limit"));
  GRAPHKIT_REQUIRE(per_class != 0 && count != 0, "the limits must be positive");
  if (c.attr<bool>("pad_per_class")) count = std::min(count, MultiplySizes(per_class, scores[2]));
  const int64_t images = scores[0];
  return Shapes{{images, count, 4}, {images, count}, {images, count}, {images}};
}

// Suppresses within each class, and then keeps the best of all classes.
absl::Status CombinedCpu(const KernelContext& c) {
  const Suppression rule = {.limit = c.input(2).data<int32_t>()[0],
                            .overlap = c.input(4).data<float>()[0],
                            .least_score = c.input(5).data<float>()[0]};
  GRAPHKIT_REQUIRE(rule.overlap >= 0 && rule.overlap <= 1,
                   "the overlap threshold must be in [0, 1], not ", rule.overlap);
  for (int i = 0; i < c.num_outputs(); ++i) FillWithZeros(c.output(i));
  if (c.input(1).size() == 0) return absl::OkStatus();
  const int64_t count = c.shape(1)[1];
  const int64_t classes = c.shape(1)[2];
  const int64_t kinds = c.shape(0)[2];
  const int64_t room = c.output(1).dim(1);
  for (int64_t image = 0; image < c.shape(1)[0]; ++image) {
    const float* boxes = c.input(0).data<float>().data() + image * count * kinds * 4;
    const auto corners = [&](int64_t box, int64_t label) {
      return boxes + 4 * (box * kinds + label % kinds);
    };
    const Tensor scores = c.input(1).Slice(0, image, 1).Reshape({count * classes});
    std::vector<std::vector<Candidate>> by_class(classes);
    ParallelFor(classes, 8 * count, [&](int64_t begin, int64_t end) {
      for (int64_t label = begin; label < end; ++label) {
        by_class[label] =
            Suppress(scores.Slice(0, label, count, classes), rule, [&](int64_t a, int64_t b) {
              return IntersectionOverUnion(corners(a, label), corners(b, label));
            });
      }
    });
    std::vector<std::pair<Candidate, int64_t>> found;
    for (int64_t label = 0; label < classes; ++label) {
      for (const Candidate& chosen : by_class[label]) found.emplace_back(chosen, label);
    }
    std::ranges::stable_sort(found, std::greater(),
                             [](const auto& each) { return each.first.score; });
    found.resize(std::min(std::ssize(found), room));
    c.output(3).mutable_data<int32_t>()[image] = static_cast<int32_t>(found.size());
    for (int64_t at = image * room; const auto& [chosen, label] : found) {
      std::copy_n(corners(chosen.box, label), 4, &c.output(0).mutable_data<float>()[4 * at]);
      c.output(1).mutable_data<float>()[at] = chosen.score;
      c.output(2).mutable_data<float>()[at++] = static_cast<float>(label);
    }
  }
  if (c.attr<bool>("clip_boxes")) {
    for (float& x : c.output(0).mutable_data<float>()) x = std::clamp(x, 0.0F, 1.0F);
  }
  return absl::OkStatus();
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
      {.name = "CombinedNonMaxSuppression", .shape = CombinedShape, .cpu = CombinedCpu},
      {.name = "CropAndResize", .shape = CropShape, .cpu = CropCpu},
      SuppressionOp<1>("NonMaxSuppression"),
      SuppressionOp<2>("NonMaxSuppressionV2"),
      SuppressionOp<3>("NonMaxSuppressionV3"),
      SuppressionOp<4>("NonMaxSuppressionV4"),
      SuppressionOp<5>("NonMaxSuppressionV5"),
      {.name = "NonMaxSuppressionWithOverlaps",
       .shape = GivenOverlapsShape,
       .evaluate = SuppressByGivenOverlaps},
  };
}

}  // namespace graphkit
