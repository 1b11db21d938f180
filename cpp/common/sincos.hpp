#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace mdlimage {

#if defined(__AVX512F__)
inline constexpr int kDoubleLanes = 8;
#elif defined(__AVX__)
inline constexpr int kDoubleLanes = 4;
#else
inline constexpr int kDoubleLanes = 2;
#endif

// One vector register of doubles.
using Doubles [[gnu::vector_size(8 * kDoubleLanes)]] = double;

struct SinCos {
  Doubles sin;
  Doubles cos;
};

// Sine and cosine of pi times `half_turns`, within 1e-13, for arguments below 2^51. Free of branches.
// Eigen has no vector form of these in double precision.
// One evaluation is a long chain of dependent steps, so several are interleaved to keep the units busy.
template <std::size_t Count>
[[gnu::always_inline]] inline std::array<SinCos, Count> sincos_pi(const std::array<Doubles, Count>& half_turns) {
  using Bits [[gnu::vector_size(8 * kDoubleLanes)]] = std::uint64_t;
  // Chebyshev interpolants in r^2 of sin(pi r) / r and cos(pi r) on |r| <= 1/2, highest power first.
  constexpr std::array kSin{0.0004474962396281106, -0.007364008675462431, 0.08214479560514781, -0.599264434062856,
                            2.5501640359146416,    -5.167712779988138,    3.141592653589636};
  constexpr std::array kCos{-0.00010039657354354858, 0.0019278510008007288, -0.025806524718063883, 0.2353305869214637,
                            -1.3352627660422343,     4.058712126326478,     -4.934802200543556,    0.9999999999999977};
  // Adding this rounds to an integer and leaves that integer's parity in the last bit.
  constexpr double kRounder = 0x1.8p52;

  std::array<Doubles, Count> signed_r;
  std::array<Doubles, Count> r2;
  std::array<Bits, Count> sign;
  std::array<SinCos, Count> result;
  const auto flip = [](Doubles value, Bits by) {
    return reinterpret_cast<Doubles>(reinterpret_cast<Bits>(value) ^ by);
  };
  for (std::size_t i = 0; i < Count; ++i) {
    const Doubles shifted = half_turns[i] + kRounder;
    const Doubles r = half_turns[i] - (shifted - kRounder);
    sign[i] = reinterpret_cast<Bits>(shifted) << 63;
    signed_r[i] = flip(r, sign[i]);
    r2[i] = r * r;
    result[i] = {Doubles{} + kSin[0], r2[i] * kCos[0] + kCos[1]};
  }
  for (std::size_t degree = 1; degree < kSin.size(); ++degree) {
    for (std::size_t i = 0; i < Count; ++i) {
      result[i] = {result[i].sin * r2[i] + kSin[degree], result[i].cos * r2[i] + kCos[degree + 1]};
    }
  }
  for (std::size_t i = 0; i < Count; ++i) result[i] = {result[i].sin * signed_r[i], flip(result[i].cos, sign[i])};
  return result;
}

}  // namespace mdlimage
