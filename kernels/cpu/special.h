// Special functions, in double precision. They give NaN outside their domains, and so do Polygamma
// and Zeta for a second argument below -100,000.
#pragma once

namespace graphkit::cpu {

double LogGamma(double x);
double Digamma(double x);
double Polygamma(double n, double x);
// Hurwitz's.
double Zeta(double x, double q);
// These three are regularised.
double LowerGamma(double a, double x);
double UpperGamma(double a, double x);
double IncompleteBeta(double a, double b, double x);
// Of the standard normal distribution.
double NormalQuantile(double p);
// Modified Bessel functions of the first kind, times exp(-|x|).
double ScaledBesselI0(double x);
double ScaledBesselI1(double x);

}  // namespace graphkit::cpu
