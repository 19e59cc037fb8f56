// What the program around graphkit may do: set up OpenMP, fork, and choose a floating-point mode.
#include <omp.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cfenv>

#include "graphkit/graph/builder/builder.h"
#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/container/container.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using ::testing::Each;

constexpr int kThreads = 3;
constexpr int64_t kRows = 128;
constexpr int64_t kSize = 256;

// A product that is large enough to be shared out. Its terms are small integers, so it is exact.
class Product {
 public:
  Product() {
    for (int64_t i = 0; i < kRows; ++i) {
      for (int64_t k = 0; k < kSize; ++k) {
        const float factor = x_.data<float>()[i * kSize + k];
        for (int64_t j = 0; j < kSize; ++j)
          expected_[i * kSize + j] += factor * weights_[k * kSize + j];
      }
    }
  }

  // oneDNN multiplies by weights that are fed, and our own kernel by constant ones.
  Session NewSession(RunMode mode = RunMode::kGraph) const {
    GraphBuilder graph;
    const GraphScope scope(graph);
    const Expr x = Placeholder("x", DType::kFloat32, x_.shape());
    MatMul(x, Placeholder("w", DType::kFloat32, w_.shape())).Named("fed");
    MatMul(x, w_).Named("constant");
    const Expr image = Reshape(x, {1, 16, kRows / 16, kSize});
    Conv2D(image, Reshape(graph.Find("w"), {1, 1, kSize, kSize})).Named("convolved");
    return Must(Session::Create(Must(graph.ToModel()), {.mode = mode, .threads = kThreads}));
  }

  bool IsRightIn(const Session& session) const {
    const auto results = session.Run({{"x", x_}, {"w", w_}}, {"fed", "constant", "convolved"});
    return results.ok() &&
           std::ranges::all_of(*results, [&](const Tensor& y) { return IsRight(y); });
  }
  bool IsRightEagerly() const { return IsRight(MatMul(x_, w_).tensor()); }
  bool IsRightInContainers() const {
    using Matrix = TensorContainer<Cpu, 2, float>;
    Matrix y({kRows, kSize});
    y = Dot(Must(Matrix::Sharing(x_)), Must(Matrix::Sharing(w_)));
    return IsRight(y.AsTensor());
  }

 private:
  static Tensor Integers(const Shape& shape) {
    Tensor x = Random(shape, {.low = -4, .high = 4});
    for (float& value : x.mutable_data<float>()) value = std::round(value);
    return x;
  }
  bool IsRight(const Tensor& y) const { return y.has_data() && y.ToVector<float>() == expected_; }

  const Tensor x_ = Integers({kRows, kSize});
  const Tensor w_ = Integers({kSize, kSize});
  const std::vector<float> weights_ = w_.ToVector<float>();
  std::vector<float> expected_ = std::vector<float>(kRows * kSize);
};

auto OpenMpSettings() {
  return std::tuple(omp_get_max_threads(), omp_get_dynamic(), omp_get_max_active_levels());
}

TEST(OpenMp, ResultsAreRightAndSettingsStay) {
  const Product product;
  const Session session = product.NewSession();
  const auto check = [&] {
    const auto settings = OpenMpSettings();
    EXPECT_TRUE(product.IsRightIn(session));
    EXPECT_TRUE(product.IsRightIn(product.NewSession(RunMode::kEager)));
    EXPECT_TRUE(product.IsRightEagerly());
    EXPECT_TRUE(product.IsRightInContainers());
    EXPECT_EQ(OpenMpSettings(), settings);
  };
  check();
  // The session's plan was made for a whole team, which it cannot have here.
  for (const int team : {1, 2}) {
#pragma omp parallel num_threads(team)
    check();
  }
  check();
}

// OpenMP reads its variables once, so each setting needs a process of its own.
TEST(OpenMp, AnyEnvironmentWillDo) {
  const std::string self = std::filesystem::read_symlink("/proc/self/exe");
  for (const char* setting :
       {"OMP_THREAD_LIMIT=1", "OMP_THREAD_LIMIT=2 OMP_NUM_THREADS=5",
        "OMP_DYNAMIC=true OMP_NUM_THREADS=37", "OMP_MAX_ACTIVE_LEVELS=0", "OMP_NUM_THREADS=3,2",
        "OMP_MAX_ACTIVE_LEVELS=4 OMP_NUM_THREADS=2,3 OMP_THREAD_LIMIT=3", "OMP_PROC_BIND=true"}) {
    const std::string command =
        Cat(setting, " '", self, "' --gtest_brief=1 --gtest_filter=OpenMp.Results*:Fork.*");
    // NOLINTNEXTLINE(bugprone-command-processor)
    EXPECT_EQ(std::system(command.c_str()), 0) << setting;
  }
}

bool HoldsInAChild(const std::function<bool()>& check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(300);  // A child that hangs must not hang the tests.
    _exit(check() ? 0 : 1);
  }
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

int ThreadsAtWork() {
  const ThreadCountScope threads(kThreads);
  const int was_dynamic = omp_get_dynamic();
  omp_set_dynamic(0);
  std::atomic<int> count = 1;
  ParallelFor(kThreads, INT32_MAX, [&](int64_t, int64_t) { count = omp_get_num_threads(); });
  omp_set_dynamic(was_dynamic);
  return count;
}

TEST(Fork, ChildrenAndGrandchildrenRunOnAllTheirThreads) {
  const Product product;
  const Session session = product.NewSession();
  const int threads = ThreadsAtWork();
  const auto works = [&] {
    return product.IsRightIn(session) && product.IsRightIn(product.NewSession()) &&
           product.IsRightEagerly() && product.IsRightInContainers() && ThreadsAtWork() == threads;
  };
  ASSERT_TRUE(works());
  EXPECT_TRUE(HoldsInAChild([&] { return works() && HoldsInAChild(works) && works(); }));
  EXPECT_TRUE(works());
}

constexpr float kDenormal = 1e-40F;

template <typename T>
Tensor Filled(const Shape& shape, T value) {
  return Tensor::Of(shape, std::vector<T>(shape.num_elements(), value));
}

// The answers are TensorFlow's. The tensors are large enough to be shared out.
GRAPHKIT_TEST(Denormals, AreZero, .optimizer = {Optimizer::kOn, Optimizer::kOff},
              .session = {.threads = kThreads}, .placement = Placement::kCpu) {
  const ThreadCountScope threads(kThreads);
  const Shape shape = {kSize, kSize};
  const Expr tiny = Constant(Filled(shape, kDenormal));
  const Expr huge = Constant(Filled(shape, 1e30F));
  const Tensor zeros = Filled(shape, 0.0F);
  EXPECT_THAT(Log(tiny), TensorEq(Filled(shape, -INFINITY)));
  EXPECT_THAT(Log(Constant(Filled(shape, -1e-310))), TensorEq(Filled<double>(shape, -INFINITY)));
  EXPECT_THAT(Pow(-huge, tiny), TensorEq(Filled(shape, 1.0F)));
  EXPECT_THAT(tiny * huge, TensorEq(zeros));
  EXPECT_THAT(MatMul(huge, tiny), TensorEq(zeros));
  EXPECT_THAT(Square(Constant(Filled(shape, 1e-20F))), TensorEq(zeros));
}

// What each thread of the program's pool makes of a denormal.
std::array<float, kThreads> DoubledOnThePool() {
  std::array<float, kThreads> results{};
#pragma omp parallel for num_threads(kThreads) schedule(static, 1)
  for (int i = 0; i < kThreads; ++i) {
    const volatile float x = kDenormal;
    results.at(i) = x * 2;
  }
  return results;
}

TEST(Denormals, AreZeroInARunAndNowhereElse) {
  const float doubled = kDenormal * 2;
  GraphBuilder graph;
  const GraphScope scope(graph);
  const Shape shape = {kSize, kSize};
  const Expr x = Placeholder("x", DType::kFloat32, shape);
  const Expr w = Placeholder("w", DType::kFloat32, shape);
  MatMul(x, w).Named("fed");
  MatMul(x, Filled(shape, kDenormal)).Named("constant");
  (x * w).Named("each");
  const Session session = Must(Session::Create(Must(graph.ToModel()), {.threads = kThreads}));
  const Feeds feeds = {{"x", Filled(shape, 1e30F)}, {"w", Filled(shape, kDenormal)}};
  for (const std::vector<std::string>& fetches :
       {std::vector<std::string>{"fed"}, {"constant"}, {"each"}, {"each", "fed", "constant"}}) {
    // The first run has to make the pool's threads, and the second finds them there.
    omp_pause_resource_all(omp_pause_soft);
    for (int run = 0; run < 2; ++run) {
      EXPECT_THAT(Must(session.Run(feeds, fetches)), Each(TensorEq(Filled(shape, 0.0F))));
      EXPECT_THAT(DoubledOnThePool(), Each(doubled)) << fetches[0];
    }
  }
}

TEST(RoundingMode, OfTheCallerIsNeitherUsedNorLost) {
  const Expr one = Constant(1.0F);
  const Expr three = Constant(3.0F);
  const volatile float divisor = 3;
  std::fesetround(FE_DOWNWARD);
  const Expr third = one / three;
  const volatile float own = 1 / divisor;
  std::fesetround(FE_TONEAREST);
  EXPECT_THAT(third, TensorEq(0x1.555556p-2F));
  EXPECT_EQ(own, 0x1.555554p-2F);
}

}  // namespace
}  // namespace graphkit::test
