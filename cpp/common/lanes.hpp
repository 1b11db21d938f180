#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <span>

#ifdef __AVX2__
#include <immintrin.h>
#endif

// Short vectors, whose elements are called lanes. Every instruction set has the same number of lanes, so that all give
// the same result. Some functions also take a double, so that one template serves a search in lanes and its exact
// check.
namespace mdlimage::lanes {

constexpr int kLanes = 8;

using Floats = float __attribute__((vector_size(4 * kLanes)));
using Ints = std::int32_t __attribute__((vector_size(4 * kLanes)));
using Bits = std::uint32_t __attribute__((vector_size(4 * kLanes)));

// Lanes of double come in two halves, because compilers keep a vector that is wider than a register in memory.
struct Doubles {
  using Half = double __attribute__((vector_size(4 * kLanes)));
  Half low{}, high{};

  Doubles() = default;
  Doubles(Half low, Half high) : low(low), high(high) {}
  // GCC copies a trivial struct in 16-byte pieces, which stalls the wide loads that follow.
  Doubles(const Doubles& other) : low(other.low), high(other.high) {}  // NOLINT(modernize-use-equals-default)
  Doubles& operator=(const Doubles& other) {                           // NOLINT(modernize-use-equals-default)
    low = other.low;
    high = other.high;
    return *this;
  }
};

inline Doubles operator+(const Doubles& a, const Doubles& b) { return {a.low + b.low, a.high + b.high}; }
inline Doubles operator-(const Doubles& a, const Doubles& b) { return {a.low - b.low, a.high - b.high}; }
inline Doubles operator*(const Doubles& a, const Doubles& b) { return {a.low * b.low, a.high * b.high}; }
inline Doubles operator+(const Doubles& a, double b) { return {a.low + b, a.high + b}; }
inline Doubles operator-(const Doubles& a, double b) { return {a.low - b, a.high - b}; }
inline Doubles operator-(double a, const Doubles& b) { return {a - b.low, a - b.high}; }
inline Doubles operator*(const Doubles& a, double b) { return {a.low * b, a.high * b}; }

template <typename Vector, typename Element>
Vector load(const Element* from) {
  Vector values;
  std::memcpy(&values, from, sizeof values);
  return values;
}

inline Doubles load_doubles(const double* from) {
  return {load<Doubles::Half>(from), load<Doubles::Half>(from + kLanes / 2)};
}

template <typename Vector, typename Element>
void store(Element* to, const Vector& values) {
  std::memcpy(to, &values, sizeof values);
}

inline void store_doubles(double* to, const Doubles& values) {
  store(to, values.low);
  store(to + kLanes / 2, values.high);
}

// Stores each lane of `first` beside the same lane of `second`. The pairs are in the order that `pair_of` gives.
inline void store_pairs(double* to, const Doubles& first, const Doubles& second) {
  store(to, __builtin_shufflevector(first.low, second.low, 0, 4, 2, 6));
  store(to + kLanes / 2, __builtin_shufflevector(first.high, second.high, 0, 4, 2, 6));
  store(to + kLanes, __builtin_shufflevector(first.low, second.low, 1, 5, 3, 7));
  store(to + 3 * kLanes / 2, __builtin_shufflevector(first.high, second.high, 1, 5, 3, 7));
}

// The even lanes come first, because that takes the fewest instructions.
constexpr int pair_of(int lane) { return lane % 2 * (kLanes / 2) + lane / 2; }

// The same value in every lane.
inline Floats splat(float value) { return value - Floats{}; }

// Each lane holds its own number.
inline Floats indices() { return Floats{0, 1, 2, 3, 4, 5, 6, 7}; }

// Rounds lanes of double to float. A single double stays as it is.
inline double narrow(double value) { return value; }
inline Floats narrow(const Doubles& values) {
#ifdef __AVX2__
  return _mm256_set_m128(_mm256_cvtpd_ps(values.high), _mm256_cvtpd_ps(values.low));
#else
  using HalfFloats = float __attribute__((vector_size(2 * kLanes)));
  return __builtin_shufflevector(__builtin_convertvector(values.low, HalfFloats),
                                 __builtin_convertvector(values.high, HalfFloats), 0, 1, 2, 3, 4, 5, 6, 7);
#endif
}

inline Doubles widen(Floats values) {
  using Whole = double __attribute__((vector_size(8 * kLanes)));
  const Whole whole = __builtin_convertvector(values, Whole);
  return {__builtin_shufflevector(whole, whole, 0, 1, 2, 3), __builtin_shufflevector(whole, whole, 4, 5, 6, 7)};
}

inline double total(const Doubles& values) {
  const Doubles::Half pairs = values.low + values.high;
  return (pairs[0] + pairs[2]) + (pairs[1] + pairs[3]);
}

inline Floats min(Floats a, Floats b) { return a < b ? a : b; }

inline Floats max(Floats a, Floats b) { return a > b ? a : b; }

inline float smallest(Floats values) {
  values = min(values, __builtin_shufflevector(values, values, 4, 5, 6, 7, 0, 1, 2, 3));
  values = min(values, __builtin_shufflevector(values, values, 2, 3, 0, 1, 2, 3, 0, 1));
  return std::min(values[0], values[1]);
}

inline float smallest(std::span<const Floats> vectors) {
  Floats least = splat(std::numeric_limits<float>::infinity());
  for (const Floats values : vectors) least = min(values, least);
  return smallest(least);
}

// a * b + c, fused where the processor can. Its rounding then depends on the instruction set, so use it only for
// bounds.
inline Floats multiply_add(Floats a, Floats b, Floats c) {
#ifdef __FMA__
  return _mm256_fmadd_ps(a, b, c);
#else
  return a * b + c;
#endif
}

inline Doubles multiply_add(const Doubles& a, double b, const Doubles& c) {
#ifdef __FMA__
  return {_mm256_fmadd_pd(a.low, _mm256_set1_pd(b), c.low), _mm256_fmadd_pd(a.high, _mm256_set1_pd(b), c.high)};
#else
  return a * b + c;
#endif
}

// Lane j of vector k changes places with lane k of vector j.
inline void transpose(std::array<Floats, kLanes>& vectors) {
  std::array<Floats, kLanes> pairs, fours;
  for (int k = 0; k < kLanes; k += 2) {
    pairs[k] = __builtin_shufflevector(vectors[k], vectors[k + 1], 0, 8, 1, 9, 4, 12, 5, 13);
    pairs[k + 1] = __builtin_shufflevector(vectors[k], vectors[k + 1], 2, 10, 3, 11, 6, 14, 7, 15);
  }
  for (int k = 0; k < kLanes; k += 2) {
    const int from = k / 4 * 4 + k % 4 / 2;
    fours[k] = __builtin_shufflevector(pairs[from], pairs[from + 2], 0, 1, 8, 9, 4, 5, 12, 13);
    fours[k + 1] = __builtin_shufflevector(pairs[from], pairs[from + 2], 2, 3, 10, 11, 6, 7, 14, 15);
  }
  for (int k = 0; k < kLanes / 2; ++k) {
    vectors[k] = __builtin_shufflevector(fours[k], fours[k + 4], 0, 1, 2, 3, 8, 9, 10, 11);
    vectors[k + 4] = __builtin_shufflevector(fours[k], fours[k + 4], 4, 5, 6, 7, 12, 13, 14, 15);
  }
}

// Bit k is set where lane k is not zero.
inline unsigned nonzero_bits(Ints values) {
#ifdef __AVX2__
  return _mm256_movemask_ps(std::bit_cast<__m256>(values != 0));
#else
  unsigned bits = 0;
  for (unsigned lane = 0; lane < kLanes; ++lane) bits |= static_cast<unsigned>(values[lane] != 0) << lane;
  return bits;
#endif
}

inline bool any(Ints mask) { return nonzero_bits(mask) != 0; }

// False in the lanes that are NaN.
inline Ints is_number(Floats values) { return values == values; }  // NOLINT(misc-redundant-expression)

inline double magnitude(double value) { return std::abs(value); }
inline Floats magnitude(Floats values) { return std::bit_cast<Floats>(std::bit_cast<Bits>(values) & 0x7fffffffU); }

inline double log(double value) { return std::log(value); }

// The natural logarithm of positive, normal numbers, to 3e-7 plus rounding. Other lanes give some finite value.
inline Floats log(Floats values) {
  constexpr std::uint32_t kRootHalf = 0x3f3504f3;
  const Bits shifted = std::bit_cast<Bits>(values) - kRootHalf;
  const Floats mantissa = std::bit_cast<Floats>((shifted & 0x007fffffU) + kRootHalf);  // from 0.707 to 1.414
  const Floats z = (mantissa - 1.0F) / (mantissa + 1.0F);
  const Floats square = z * z;
  return __builtin_convertvector(std::bit_cast<Ints>(shifted) >> 23, Floats) * 0.69314718F +
         z * (2.0000008F + square * (0.66644078F + square * 0.41517706F));
}

// The natural logarithm, never too high and at most 0.06 too low. Numbers that are not positive give less than -87.
// A float's bits, read as an integer, follow straight lines between the logarithms of the powers of two.
inline Floats crude_log(Floats values) {
  const Floats bits = __builtin_convertvector(std::bit_cast<Ints>(values), Floats);
  return multiply_add(bits, splat(0.69314718F * 0x1p-23F), splat(-88.02974F));
}

constexpr double kRoughLogError = 1e-3;

// The same, but at most kRoughLogError too low. A cubic adds most of what the straight lines miss.
inline Floats rough_log(Floats values) {
  const Floats fraction = __builtin_convertvector(std::bit_cast<Ints>(values) & 0x007fffff, Floats);
  const Floats curve = multiply_add(fraction, splat(0.10969017F * 0x1p-69F), splat(-0.40003608F * 0x1p-46F));
  return multiply_add(fraction, multiply_add(fraction, curve, splat(0.29034591F * 0x1p-23F)), crude_log(values));
}

// The exponential, to 3e-7 of its value, of numbers within ±87. Others are clamped to that range, and NaN stays.
inline Floats exp(Floats values) {
  constexpr float kRounder = 12582912;  // adding 1.5 × 2²³ leaves a whole number in the low bits
  values = values < -87 ? splat(-87) : values > 87 ? splat(87) : values;
  const Floats shifted = values * 1.44269504F + kRounder, whole = shifted - kRounder;
  const Floats z = values - whole * 0.693145752F - whole * 1.42860677e-6F;
  const Floats series =
      1 + z * (1 + z * (0.5F + z * (0.16666421F + z * (0.04166822F + z * (0.00837477F + z * 0.00138436F)))));
  return series * std::bit_cast<Floats>((std::bit_cast<Bits>(shifted) + 127) << 23);
}

inline Floats sqrt(Floats values) {
  for (int lane = 0; lane < kLanes; ++lane) values[lane] = std::sqrt(values[lane]);
  return values;
}

}  // namespace mdlimage::lanes
