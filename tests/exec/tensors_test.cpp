#include <cmath>

#include "exec/fixtures.h"

namespace servefit::exec {
namespace {

using test::contains;
using test::error_of;

class Storage : public OnBackend {};
ON_BOTH_BACKENDS(Storage);

TEST(Numbers, SmallFloatsMatchTheirDefinitions) {
  struct Format {
    Type type;
    int mantissa, bias, largest_code;
    double largest;
  };
  for (const Format f :
       {Format{Type::fp16, 10, 15, 0x7BFF, 65504}, {Type::fp8, 3, 7, 0x7E, 448}, {Type::nvfp4, 1, 1, 7, 6}}) {
    double previous = 0;
    for (int code = 1; code <= f.largest_code; ++code) {
      const int exponent = code >> f.mantissa;
      const int fraction = code - (exponent << f.mantissa) + (exponent > 0 ? 1 << f.mantissa : 0);
      const double value = std::ldexp(fraction, std::max(exponent, 1) - f.bias - f.mantissa);
      ASSERT_EQ(decode(f.type, code), value);
      ASSERT_EQ(decode(f.type, encode(f.type, -value)), -value);
      ASSERT_EQ(encode(f.type, (previous + value) / 2), static_cast<unsigned>(code - code % 2))
          << "ties go to even";
      previous = value;
    }
    EXPECT_EQ(previous, f.largest);
  }
  EXPECT_TRUE(std::isinf(decode(Type::fp16, encode(Type::fp16, 65520))));
  for (const Type type : {Type::bf16, Type::fp16, Type::fp8})
    EXPECT_TRUE(std::isnan(decode(type, encode(type, NAN))));
}

TEST(Numbers, ThePatternIsUniformAndDiffersBySeed) {
  constexpr int kCount = 20'000;
  double sum = 0, squares = 0, crossed = 0;
  for (int i = 0; i < kCount; ++i) {
    const double value = pattern_value(Type::fp32, {.seed = 1}, i);
    ASSERT_LE(std::abs(value), 1);
    sum += value, squares += value * value, crossed += value * pattern_value(Type::fp32, {.seed = 2}, i);
  }
  EXPECT_NEAR(sum / kCount, 0, 0.02);
  EXPECT_NEAR(squares / kCount, 1.0 / 3, 0.01);
  EXPECT_NEAR(crossed / kCount, 0, 0.01);
}

TEST_P(Storage, FillsAndComparesEveryTypeOnTheDevice) {
  constexpr std::int64_t kCount = 35'002;
  for (int index = 0; index < kTypeCount; ++index) {
    const Type type = static_cast<Type>(index);
    SCOPED_TRACE(name_of(type));
    const Pattern pattern{.seed = 7, .inverted = index % 2 == 1};
    for (const char* name : {"a", "b"}) {
      tensors->allocate(name, {type, {kCount}});
      tensors->fill(name, pattern);
    }
    Values values = tensors->read("a");
    for (int i = 0; i < kCount; i += 97) ASSERT_EQ(values[i], pattern_value(type, pattern, i));
    EXPECT_EQ(tensors->read("a", 101, 2), (Values{values[101], values[102]}));
    EXPECT_EQ(tensors->mismatches("a", "b") + tensors->mismatches("a", pattern), 0U);
    for (const int i : {0, 17'001, 35'001}) values[i] = values[i] == 1 ? 2 : 1;
    tensors->write("a", values);
    EXPECT_EQ(tensors->mismatches("a", "b"), 3U);
    EXPECT_EQ(tensors->mismatches("a", pattern), 3U);
    tensors->free("a");
    tensors->free("b");
  }
}

TEST_P(Storage, ValuesThatAreNotFiniteNeverMatch) {
  tensors->allocate("a", {Type::bf16, {3}});
  tensors->write("a", Values{NAN, INFINITY, 1});
  EXPECT_EQ(tensors->mismatches("a", "a"), 2U);
}

TEST_P(Storage, MisuseIsAClearError) {
  tensors->allocate("weight", {Type::bf16, {2, 3}});
  std::byte bytes[11] = {};
  EXPECT_TRUE(contains(error_of([&] { tensors->read("wieght"); }), "unknown tensor \"wieght\""));
  EXPECT_TRUE(contains(error_of([&] { tensors->copy_in("weight", bytes); }),
                       "bf16 [2, 3], which is 12 bytes, not 11"));
  EXPECT_TRUE(contains(error_of([&] { tensors->copy_out("weight", bytes); }), "12 bytes, not 11"));
  EXPECT_TRUE(contains(error_of([&] { tensors->read("weight", 5, 2); }), "lacks 2 values from 5 on"));
  EXPECT_TRUE(contains(error_of([&] { tensors->allocate("weight", {Type::fp32, {1}}); }), "exists already"));
  EXPECT_TRUE(contains(error_of([&] { tensors->allocate("x", {Type::fp32, {4, 0}}); }), "below 1"));
  EXPECT_TRUE(contains(error_of([&] {
                         tensors->allocate("x", {Type::fp32, {1L << 40, 1L << 40}});
                       }),
                       "more than 2^40"));
  EXPECT_THROW(tensors->allocate("x", {Type::fp64, {1L << 40}}), OutOfMemory);
  EXPECT_NO_THROW(tensors->fill("weight", {})) << "the device still works";
  tensors->free("weight");
  EXPECT_TRUE(contains(error_of([&] { tensors->free("weight"); }), "already freed"));
}

TEST_P(Storage, MemoryGoesWithItsLastOwner) {
  random("a", {Type::fp32, {1000}});
  const std::weak_ptr<void> memory = tensors->at("a").memory;
  const std::weak_ptr<Backend> backend = tensors->backend();
  {
    Executor executor(*tensors);
    executor.load({{{Operation::add, {"a", "a"}, "a"}}});
    tensors.reset();
    executor.run();
    EXPECT_FALSE(memory.expired());
  }
  EXPECT_TRUE(memory.expired());
  EXPECT_TRUE(backend.expired());
}

}  // namespace
}  // namespace servefit::exec
