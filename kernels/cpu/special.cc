#include "graphkit/kernels/cpu/special.h"

#include "unsupported/Eigen/SpecialFunctions"

namespace graphkit::cpu {

// Eigen's series for these steps up from a negative argument one by one.
constexpr double kLowestStart = -1e5;

double LogGamma(double x) { return Eigen::numext::lgamma(x); }
double Digamma(double x) { return Eigen::numext::digamma(x); }
// Eigen gives NaN for the limits of these two at infinity.
double Polygamma(double n, double x) {
  if (n > 0 && x < kLowestStart) return NAN;
  const bool vanishes = x == INFINITY && n >= 1 && std::fmod(n, 1) == 0;
  return vanishes ? 0 : Eigen::numext::polygamma(n, x);
}
double Zeta(double x, double q) {
  if (q < kLowestStart) return NAN;
  return q == INFINITY && x > 1 ? 0 : Eigen::numext::zeta(x, q);
}
double LowerGamma(double a, double x) { return Eigen::numext::igamma(a, x); }
double UpperGamma(double a, double x) { return Eigen::numext::igammac(a, x); }
double IncompleteBeta(double a, double b, double x) { return Eigen::numext::betainc(a, b, x); }
double NormalQuantile(double p) { return p < 0 || p > 1 ? NAN : Eigen::numext::ndtri(p); }
double ScaledBesselI0(double x) { return Eigen::numext::bessel_i0e(x); }
double ScaledBesselI1(double x) { return Eigen::numext::bessel_i1e(x); }

}  // namespace graphkit::cpu
