// What comes before and after a network: audio features, Fourier transforms and detected boxes.
// Each function is the TensorFlow op of its name, in its latest version.
#pragma once

#include <cmath>
#include <string>

#include "graphkit/graph/builder/call_op.h"

namespace graphkit {

inline Expr FFT(const Input& x) { return internal::Apply("FFT", x); }
inline Expr IFFT(const Input& x) { return internal::Apply("IFFT", x); }
Expr RFFT(const Input& x, const Input& length);
Expr IRFFT(const Input& x, const Input& length);

// The samples, then the rate. -1 takes what the file has.
inline Exprs DecodeWav(const Input& content, int64_t channels = -1, int64_t samples = -1) {
  return internal::ApplyAll("DecodeWav", {content},
                            {{"desired_channels", channels}, {"desired_samples", samples}});
}
inline Expr AudioSpectrogram(const Input& audio, int64_t window_size, int64_t stride,
                             bool squared = false) {
  return internal::ApplyTo(
      "AudioSpectrogram", {audio},
      {{"window_size", window_size}, {"stride", stride}, {"magnitude_squared", squared}});
}

struct MfccOptions {
  float lower_frequency_limit = 20;
  float upper_frequency_limit = 4000;
  int64_t filterbank_channel_count = 40;
  int64_t dct_coefficient_count = 13;
};
inline Expr Mfcc(const Input& spectrogram, const Input& rate, const MfccOptions& options = {}) {
  return internal::ApplyTo("Mfcc", {spectrogram, rate},
                           {{"lower_frequency_limit", options.lower_frequency_limit},
                            {"upper_frequency_limit", options.upper_frequency_limit},
                            {"filterbank_channel_count", options.filterbank_channel_count},
                            {"dct_coefficient_count", options.dct_coefficient_count}});
}

struct CropOptions {
  std::string method = "bilinear";
  float extrapolation_value = 0;
};
inline Expr CropAndResize(const Input& images, const Input& boxes, const Input& box_images,
                          const Input& size, const CropOptions& options = {}) {
  return internal::ApplyTo(
      "CropAndResize", {images, boxes, box_images, size},
      {{"method", options.method}, {"extrapolation_value", options.extrapolation_value}});
}

// The indices of the chosen boxes, their scores, and their number.
inline Exprs NonMaxSuppression(const Input& boxes, const Input& scores, const Input& limit,
                               const Input& overlap = 0.5, const Input& least_score = -INFINITY,
                               const Input& sigma = 0) {
  return internal::ApplyAll("NonMaxSuppressionV5",
                            {boxes, scores, limit, overlap, least_score, sigma});
}

}  // namespace graphkit
