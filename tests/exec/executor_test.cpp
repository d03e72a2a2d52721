#include <random>

#include "exec/fixtures.h"

namespace servefit::exec {
namespace {

class Graphs : public OnBackend {};
ON_BOTH_BACKENDS(Graphs);

/// Mostly elementwise, on three tensors and four temporaries, often in place.
Graph random_graph(std::mt19937& dice) {
  const std::string names[] = {"a", "b", "c", "t", "u", "v", "x"};
  const Operation operations[] = {Operation::add,      Operation::add,  Operation::multiply,
                                  Operation::multiply, Operation::silu, Operation::softmax,
                                  Operation::rms_norm};
  std::vector<std::string> known = {"a", "b", "c"};
  Graph graph;
  for (int left = 2 + dice() % 40; left > 0; --left) {
    Instruction next{operations[dice() % 7],
                     {dice() % 3 > 0 ? known.back() : known[dice() % known.size()]},
                     names[dice() % 7]};
    if (next.operation <= Operation::multiply)
      next.inputs.insert(next.inputs.begin() + dice() % 2, known[dice() % known.size()]);
    if (next.operation == Operation::rms_norm) next.inputs.emplace_back("w");
    known.push_back(next.output);
    graph.instructions.push_back(next);
  }
  return graph;
}

TEST_P(Graphs, RandomGraphsAgreeFusedUnfusedAndOneInstructionAtATime) {
  std::mt19937 dice(7);
  std::size_t fused_calls = 0, unfused_calls = 0;
  for (int trial = 0; trial < 150; ++trial) {
    const Graph graph = random_graph(dice);
    const Spec spec{trial % 2 == 0 ? Type::fp32 : Type::bf16,
                    {1 + trial % 3, trial % 5 == 0 ? 1 : 1 + trial}};
    const auto outcome = [&](const std::function<void(Executor&)>& run) {
      Tensors own(tensors->backend());
      for (const char* name : {"a", "b", "c", "w"}) {
        own.allocate(name, *name == 'w' ? Spec{spec.type, {spec.columns()}} : spec);
        own.fill(name, {.seed = static_cast<std::uint64_t>(*name + trial)});
      }
      Executor executor(own);
      run(executor);
      Values all;
      for (const char* name : {"a", "b", "c"}) {
        for (const double value : own.read(name)) all.push_back(value == value ? value : 0.123);
      }
      return all;
    };
    // With every name kept in a tensor of its own, nothing is fused and no memory is shared.
    const Values wanted = outcome([&](Executor& executor) {
      for (std::size_t i = 0; i < 2 * graph.instructions.size(); ++i) {
        const Instruction& instruction = graph.instructions[i % graph.instructions.size()];
        executor.load({{instruction}, {instruction.output}});
        executor.run();
      }
    });
    for (const Fusion fusion : {Fusion::on, Fusion::off}) {
      const Values got = outcome([&](Executor& executor) {
        executor.load(graph, fusion);
        executor.run(2);
        (fusion == Fusion::on ? fused_calls : unfused_calls) += executor.calls();
      });
      ASSERT_EQ(got, wanted) << "trial " << trial;
    }
  }
  EXPECT_LT(fused_calls, unfused_calls * 0.9);
}

TEST_P(Graphs, RunsExactlyAsOftenAsAsked) {
  for (const char* name : {"a", "b"}) tensors->allocate(name, {Type::fp32, {1}});
  tensors->write("b", Values{1});
  for (const Fusion fusion : {Fusion::on, Fusion::off}) {
    for (const std::size_t depth : {1, 3, 200}) {
      Executor executor(*tensors);
      executor.load({std::vector<Instruction>(depth, {Operation::add, {"a", "b"}, "a"})}, fusion);
      EXPECT_EQ(executor.calls(), fusion == Fusion::on ? 1 : depth);
      tensors->write("a", Values{0});
      executor.run(0);
      executor.run(7);
      EXPECT_GT(executor.time(333).elapsed.value, 0);
      EXPECT_EQ(tensors->read("a"), Values{340.0 * depth});
    }
  }
}

TEST_P(Graphs, TemporariesShareMemoryByLifetime) {
  random("t0", {Type::fp32, {64, 64}});
  random("w", {Type::fp32, {64, 64}});
  Graph graph{.outputs = {"t30"}};
  for (int i = 0; i < 30; ++i) {
    graph.instructions.push_back(
        {Operation::gemm, {"t" + std::to_string(i), "w"}, "t" + std::to_string(i + 1)});
  }
  Executor executor(*tensors);
  executor.load(graph);
  EXPECT_EQ(executor.temporary_bytes(), 2 * 64 * 64 * 4);
  EXPECT_EQ(tensors->find("t29"), nullptr);
}

TEST(Loading, RefusesAFaultyGraphAndSaysWhere) {
  Tensors tensors(open_backend("cpu"));
  tensors.allocate("a", {Type::fp32, {4, 4}});
  tensors.allocate("half", {Type::bf16, {4, 4}});
  tensors.allocate("row", {Type::fp32, {3}});
  tensors.allocate("fine", {Type::fp8, {4, 4}});
  tensors.allocate("q", {Type::fp32, {1, 2, 3, 4}});
  tensors.allocate("k", {Type::fp32, {1, 2, 2, 4}});
  const std::pair<Instruction, const char*> cases[] = {
      {{Operation::add, {"a", "z"}, "y"}, R"(instruction 2 (add into "y"): unknown tensor "z")"},
      {{Operation::add, {"a"}, "y"}, "takes 2 inputs, not 1"},
      {{Operation::add, {"a", "half"}, "y"}, "needs inputs of one type, but got fp32 [4, 4], bf16 [4, 4]"},
      {{Operation::add, {"a", "row"}, "y"}, "inputs of one shape"},
      {{Operation::silu, {"a"}, "row"}, R"(gives fp32 [4, 4], but "row" is fp32 [3])"},
      {{Operation::silu, {"a"}, "y", Type::bf16}, "is bf16 [4, 4]"},
      {{Operation::silu, {"a"}}, "needs an output's name"},
      {{Operation::silu, {"fine"}, "y"}, "needs fp32, bf16 or fp16"},
      {{Operation::gemm, {"a", "row"}, "y"}, "a weight [n, k]"},
      {{Operation::gemm, {"a", "a"}, "a"}, "cannot overwrite that input"},
      {{Operation::gemm, {"fine", "fine"}, "y"}, "the CPU back end computes in"},
      {{Operation::attention, {"q", "k", "k"}, "y"}, "kv_heads to divide heads"},
      {{Operation::moe, {"a", "a", "a", "a"}, "y"}, "gate and up [experts, 2 w, h]"},
      {{Operation::cast, {"a"}, "y"}, "needs the output's type"},
      {{Operation::slice, {"a"}, "y", {}, {4, 3}, {.offset = 2}}, "from column 2 on"},
      {{Operation::insert, {"k", "q"}, "k"}, "needs a cache"}};
  Executor executor(tensors);
  for (const auto& [instruction, message] : cases) {
    const Graph graph{{{Operation::silu, {"a"}, "t"}, instruction}};
    EXPECT_TRUE(test::contains(test::error_of([&] { executor.load(graph); }), message));
  }
  EXPECT_TRUE(test::contains(test::error_of([&] { executor.run(); }), "no graph is loaded"));
}

}  // namespace
}  // namespace servefit::exec
