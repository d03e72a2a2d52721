#pragma once

#include <compare>

namespace servefit {

/// A double that carries its unit. Convert only when reading or printing.
template <class Unit>
struct Quantity {
  double value = 0;

  constexpr Quantity() = default;
  constexpr explicit Quantity(double v) : value(v) {}

  constexpr Quantity& operator+=(Quantity other) { return *this = *this + other; }
  constexpr Quantity& operator-=(Quantity other) { return *this = *this - other; }
  constexpr Quantity& operator*=(double factor) { return *this = *this * factor; }
  friend constexpr Quantity operator+(Quantity a, Quantity b) { return Quantity{a.value + b.value}; }
  friend constexpr Quantity operator-(Quantity a, Quantity b) { return Quantity{a.value - b.value}; }
  friend constexpr Quantity operator*(Quantity a, double b) { return Quantity{a.value * b}; }
  friend constexpr Quantity operator*(double a, Quantity b) { return b * a; }
  friend constexpr Quantity operator/(Quantity a, double b) { return Quantity{a.value / b}; }
  friend constexpr double operator/(Quantity a, Quantity b) { return a.value / b.value; }
  friend constexpr bool operator==(Quantity a, Quantity b) { return a.value == b.value; }
  friend constexpr std::partial_ordering operator<=>(Quantity a, Quantity b) { return a.value <=> b.value; }
};

template <class Unit>
struct PerSecond;
struct SecondUnit;
struct ByteUnit;
struct FlopUnit;

using Seconds = Quantity<SecondUnit>;
using Bytes = Quantity<ByteUnit>;
using Flops = Quantity<FlopUnit>;
using BytesPerSecond = Quantity<PerSecond<ByteUnit>>;
using FlopsPerSecond = Quantity<PerSecond<FlopUnit>>;

template <class Unit>
constexpr Seconds operator/(Quantity<Unit> work, Quantity<PerSecond<Unit>> rate) {
  return Seconds{work.value / rate.value};
}

constexpr Seconds milliseconds(double n) { return Seconds{n * 1e-3}; }
constexpr Seconds microseconds(double n) { return Seconds{n * 1e-6}; }
constexpr double to_ms(Seconds time) { return time.value * 1e3; }
constexpr double to_us(Seconds time) { return time.value * 1e6; }

constexpr Bytes mebibytes(double n) { return Bytes{n * 1024 * 1024}; }
constexpr Bytes gibibytes(double n) { return mebibytes(n * 1024); }
constexpr double to_gib(Bytes size) { return size / gibibytes(1); }

}  // namespace servefit
