#include "exec/reference.h"

namespace servefit::exec {
namespace {

class Operations : public OnBackend {
 protected:
  static std::vector<Type> float_types() {
    if (on_gpu()) return {Type::fp32, Type::bf16, Type::fp16};
    return {Type::fp32, Type::bf16};
  }

  /// Runs twice, so that anything a run leaves behind would show.
  Values result(Instruction instruction) {
    if (tensors->find("y") != nullptr) tensors->free("y");
    instruction.output = "y";
    Executor executor(*tensors);
    executor.load({{instruction}, {"y"}});
    executor.run(2);
    return tensors->read("y");
  }

  /// Within `roundings` of the result's type, at the size of the largest value.
  void expect(const Instruction& instruction, const Values& wanted, double roundings = 1) {
    const Values got = result(instruction);
    const Spec& spec = tensors->at("y").spec;
    const double unit = spec.type == Type::int32  ? 0
                        : spec.type == Type::bf16 ? 0x1p-8
                        : spec.type == Type::fp16 ? 0x1p-11
                                                  : 3e-6;
    double largest = 0;
    for (const double value : wanted) largest = std::max(largest, std::abs(value));
    ASSERT_GT(largest, 0);
    ASSERT_EQ(got.size(), wanted.size());
    for (std::size_t i = 0; i < got.size(); ++i) {
      ASSERT_NEAR(got[i], wanted[i], unit * roundings * largest)
          << name_of(instruction.operation) << " of " << describe(tensors->at(instruction.inputs[0]).spec)
          << ", element " << i;
    }
  }
};
ON_BOTH_BACKENDS(Operations);

TEST_P(Operations, AddMultiplyAndSilu) {
  for (const Type type : float_types()) {
    for (const std::int64_t count : {1, 7, 64, 131, 40'001}) {
      const Values a = random("a", {type, {count}}, count == 131 ? 120 : 8);
      const Values b = random("b", {type, {count}});
      Values sum(count), product(count), gated(count);
      for (int i = 0; i < count; ++i)
        sum[i] = a[i] + b[i], product[i] = a[i] * b[i], gated[i] = naive::silu(a[i]);
      expect({Operation::add, {"a", "b"}}, sum);
      expect({Operation::multiply, {"a", "b"}}, product);
      expect({Operation::silu, {"a"}}, gated);
    }
  }
}

TEST_P(Operations, AResultLargerThanTheCache) {
  for (const char* name : {"a", "zero", "y"}) tensors->allocate(name, {Type::bf16, {(1 << 24) + 67}});
  tensors->fill("a", {.seed = 3});
  tensors->fill("zero", {.scale = 0});
  Executor executor(*tensors);
  executor.load({{{Operation::add, {"a", "zero"}, "y"}}});
  executor.run();
  EXPECT_EQ(tensors->mismatches("y", "a"), 0U);
}

TEST_P(Operations, RmsNormAndSoftmax) {
  for (const Type type : float_types()) {
    for (const std::int64_t width : {1, 37, 128, 3000}) {
      const Values x = random("x", {type, {3, 5, width}}, width == 37 ? 200 : 2);
      const Values weight = random("w", {type, {width}});
      expect({.operation = Operation::rms_norm, .inputs = {"x", "w"}, .attributes = {.epsilon = 0.25}},
             naive::rms_norm(x, weight, 0.25));
      expect({Operation::softmax, {"x"}}, naive::softmax(x, width));
    }
  }
}

TEST_P(Operations, Rope) {
  for (const Type type : float_types()) {
    const Spec spec{type, {2, 9, 3, 20}};
    const Values x = random("x", spec);
    expect({.operation = Operation::rope, .inputs = {"x"}, .attributes = {.theta = 1e6, .position = 100'000}},
           naive::rope(x, spec.shape, 1e6, 100'000));
  }
}

TEST_P(Operations, GemmInEveryPrecision) {
  using Sizes = std::array<std::int64_t, 3>;
  int precisions = 0;
  for (const Type type :
       {Type::fp64, Type::fp32, Type::tf32, Type::bf16, Type::fp16, Type::fp8, Type::int8, Type::nvfp4}) {
    if (!tensors->backend()->refusal(Operation::gemm, type).empty()) continue;
    ++precisions;
    std::vector<Sizes> all = {{1, 64, 128}, {8, 32, 1088}, {40, 288, 64}};
    if (bits_of(type) > 8 || !on_gpu()) all.insert(all.end(), {{5, 37, 51}, {35, 3, 19}});
    for (const auto [m, n, k] : all) {
      const Values x = random("x", {type, {m, k}});
      const Values w = random("w", {type, {n, k}});
      // tf32 drops 13 bits of each input, fp8 units keep short sums, and a library may round a partial sum.
      expect({Operation::gemm, {"x", "w"}}, naive::gemm(x, w.data(), n, k), type == Type::tf32 ? 1000 : 3);
    }
  }
  EXPECT_GE(precisions, 3);
}

TEST_P(Operations, Int8GemmIsExactAtTheExtremes) {
  constexpr std::int64_t k = 4096;
  for (const char* name : {"x", "w"}) {
    tensors->allocate(name, {Type::int8, {16, k}});
    tensors->write(name, Values(16 * k, 127));
  }
  expect({Operation::gemm, {"x", "w"}}, Values(256, 127.0 * 127 * k));
}

TEST_P(Operations, PrefillAndDecodeAttention) {
  const naive::AttentionSizes all[] = {{2, 70, 70, 4, 2, 64}, {1, 5, 37, 6, 2, 64},   {3, 1, 131, 8, 2, 128},
                                       {1, 1, 9, 3, 3, 64},   {1, 16, 16, 2, 2, 128}, {2, 1, 2, 4, 1, 64}};
  for (const Type type : {on_gpu() ? Type::fp16 : Type::fp32, Type::bf16}) {
    if (const std::string why = tensors->backend()->refusal(Operation::attention, type); !why.empty())
      GTEST_SKIP() << why;
    for (const naive::AttentionSizes& s : all) {
      const Values q = random("q", {type, {s.sequences, s.queries, s.heads, s.d}}, 4);
      const Values k = random("k", {type, {s.sequences, s.length, s.kv_heads, s.d}});
      const Values v = random("v", {type, {s.sequences, s.length, s.kv_heads, s.d}});
      expect({Operation::attention, {"q", "k", "v"}}, naive::attention(q, k, v, s), 3);
    }
  }
}

TEST_P(Operations, RoutedExperts) {
  for (const Type type : float_types()) {
    for (const naive::MoeSizes s :
         {naive::MoeSizes{1, 64, 32, 8, 2}, {9, 40, 24, 70, 5}, {90, 32, 16, 4, 2}, {3, 16, 8, 2, 2}}) {
      const Values x = random("x", {type, {s.tokens, s.hidden}});
      const Values logits = random("logits", {type, {s.tokens, s.experts}}, 2);
      const Values up = random("up", {type, {s.experts, 2 * s.width, s.hidden}});
      const Values down = random("down", {type, {s.experts, s.hidden, s.width}});
      expect({.operation = Operation::moe,
              .inputs = {"x", "logits", "up", "down"},
              .attributes = {.top_k = s.top_k}},
             naive::moe(x, logits, up, down, s), 4);
    }
  }
}

TEST_P(Operations, CastRoundsAndSaturates) {
  tensors->allocate("x", {Type::fp32, {6}});
  tensors->write("x", Values{0.5, 1.5, -2.75, 257, -1000, 0.01});
  const std::pair<Type, Values> cases[] = {{Type::int8, {0, 2, -3, 127, -127, 0}},
                                           {Type::nvfp4, {0.5, 1.5, -3, 6, -6, 0}},
                                           {Type::fp8, {0.5, 1.5, -2.75, 256, -448, 5 * 0x1p-9}},
                                           {Type::bf16, {0.5, 1.5, -2.75, 256, -1000, 164 * 0x1p-14}},
                                           {Type::fp16, {0.5, 1.5, -2.75, 257, -1000, 1311 * 0x1p-17}}};
  for (const auto& [type, wanted] : cases) {
    EXPECT_EQ(result({.operation = Operation::cast, .inputs = {"x"}, .type = type}), wanted) << name_of(type);
  }
  for (const auto& [from, to] :
       {std::pair(Type::bf16, Type::int8), {Type::bf16, Type::fp8}, {Type::int32, Type::bf16}}) {
    Values wanted = random("x", {from, {3, 1000}}, 100);
    for (double& value : wanted) value = decode(to, encode(to, value));
    EXPECT_EQ(result({.operation = Operation::cast, .inputs = {"x"}, .type = to}), wanted) << name_of(to);
  }
}

TEST_P(Operations, SliceAndInsert) {
  for (const Type type : float_types()) {
    const Values x = random("x", {type, {2, 5}});
    EXPECT_EQ(result({.operation = Operation::slice,
                      .inputs = {"x"},
                      .shape = {2, 1, 2},
                      .attributes = {.offset = 1}}),
              (Values{x[1], x[2], x[6], x[7]}));
    const Values c = random("cache", {type, {2, 3, 2}});
    Executor executor(*tensors);
    executor.load({{{.operation = Operation::insert,
                     .inputs = {"cache", "y"},
                     .output = "cache",
                     .attributes = {.position = 2}}}});
    executor.run();
    EXPECT_EQ(tensors->read("cache"),
              (Values{c[0], c[1], c[2], c[3], x[1], x[2], c[6], c[7], c[8], c[9], x[6], x[7]}));
  }
}

TEST_P(Operations, AllReduceOfOneRankCopies) {
  const Values x = random("x", {Type::fp32, {100}});
  if (const std::string why = tensors->backend()->refusal(Operation::all_reduce, Type::fp32); !why.empty())
    GTEST_SKIP() << why;
  expect({Operation::all_reduce, {"x"}}, x);
}

TEST_P(Operations, AllReduceSumsOverTheGroup) {
  std::vector<int> devices(on_gpu() ? device_count("cuda") : 3);
  if (devices.size() < 2) GTEST_SKIP() << "needs two GPUs";
  if (const std::string why = tensors->backend()->refusal(Operation::all_reduce, Type::fp32); !why.empty())
    GTEST_SKIP() << why;
  if (on_gpu()) std::iota(devices.begin(), devices.end(), 0);
  const auto group = open_group(GetParam(), devices);
  const double n = devices.size();
  on_each_rank(group.size(), [&](std::size_t rank) {
    Tensors own(group[rank]);
    own.allocate("x", {Type::fp32, {5000}});
    Values x(5000);
    for (int i = 0; i < 5000; ++i) x[i] = i + 100.0 * rank;
    own.write("x", x);
    Executor executor(own);
    executor.load({{{Operation::all_reduce, {"x"}, "x"}}});
    executor.run(2);
    for (int i = 0; i < 5000; ++i) x[i] = n * (n * i + 100 * n * (n - 1) / 2);
    EXPECT_EQ(own.read("x"), x) << "rank " << rank;
  });
}

}  // namespace
}  // namespace servefit::exec
