#include "collect/stack.h"

#include <cmath>

namespace servefit {
namespace {

using exec::Operation;
using Dimensions = std::vector<std::int64_t>;

/// Allocates a random tensor, unless one of that name and shape is there.
std::string provide(exec::Tensors& tensors, const std::string& name, const Dimensions& shape,
                    float scale = 1) {
  const exec::Tensors::Tensor* old = tensors.find(name);
  if (old != nullptr && old->spec.shape == shape) return name;
  if (old != nullptr) tensors.free(name);
  tensors.allocate(name, {exec::Type::bf16, shape});
  tensors.fill(name, {.seed = std::hash<std::string>()(name), .scale = scale});
  return name;
}

/// Adds one layer to a graph. It updates the residual stream "x" in place.
struct LayerWriter {
  exec::Tensors& tensors;
  exec::Graph& graph;
  std::string suffix;
  StackLoad load;
  std::int64_t hidden;

  exec::Instruction& emit(Operation operation, std::vector<std::string> inputs, const std::string& output,
                          exec::Attributes attributes = {}) const {
    return graph.instructions.emplace_back(exec::Instruction{
        .operation = operation, .inputs = std::move(inputs), .output = output, .attributes = attributes});
  }

  void norm(const std::string& input, const std::string& output, std::int64_t width) const {
    emit(Operation::rms_norm, {input, provide(tensors, output + " norm " + suffix, {width})}, output);
  }

  void linear(const std::string& input, const std::string& output, std::int64_t n, std::int64_t k) const {
    const float scale = 1 / std::sqrt(static_cast<float>(k));
    emit(Operation::gemm, {input, provide(tensors, output + " weight " + suffix, {n, k}, scale)}, output);
  }

  void attend(const GroupedAttention& mixer) const {
    const std::int64_t d = mixer.key_dim;
    norm("x", "before attention", hidden);
    linear("before attention", "qkv", (mixer.heads + 2 * mixer.kv_heads) * d, hidden);
    std::int64_t offset = 0;
    for (const std::string name : {"q", "k", "v"}) {
      const int heads = name == "q" ? mixer.heads : mixer.kv_heads;
      emit(Operation::slice, {"qkv"}, name, {.offset = offset}).shape = {load.sequences, load.tokens, heads,
                                                                         d};
      offset += heads * d;
      if (name != "v" && mixer.qk_norm != GroupedAttention::QkNorm::none) norm(name, name, d);
      if (name != "v" && mixer.rotary) emit(Operation::rope, {name}, name, {.position = load.cached});
      if (name == "q") continue;
      const std::string cache =
          provide(tensors, name + " cache " + suffix, {load.sequences, load.cached + load.tokens, heads, d});
      emit(Operation::insert, {cache, name}, cache, {.position = load.cached});
    }
    emit(Operation::attention, {"q", "k cache " + suffix, "v cache " + suffix}, "mixed");
    linear("mixed", "out", hidden, mixer.heads * d);
    emit(Operation::add, {"x", "out"}, "x");
  }

  void feed_forward(const DenseMlp& mlp) const {
    const Dimensions wide = {load.sequences, load.tokens, mlp.width};
    norm("x", "before mlp", hidden);
    linear("before mlp", "gate and up", 2 * mlp.width, hidden);
    emit(Operation::slice, {"gate and up"}, "gate").shape = wide;
    emit(Operation::slice, {"gate and up"}, "up", {.offset = mlp.width}).shape = wide;
    emit(Operation::silu, {"gate"}, "gate");
    emit(Operation::multiply, {"gate", "up"}, "gate");
    linear("gate", "down", hidden, mlp.width);
    emit(Operation::add, {"x", "down"}, "x");
  }
};

}  // namespace

std::string stack_refusal(const Model& model) {
  const auto wide = [](Dtype type) { return type == Dtype::bf16 || type == Dtype::fp16; };
  if (!wide(traits_of(model).bulk.weights) || !wide(model.kv_cache))
    return "its weights or cache are quantised";
  for (const Layer& layer : model.layers) {
    const auto* mixer = std::get_if<GroupedAttention>(&layer.mixer);
    const bool plain = mixer != nullptr && mixer->reach.limit == 0 && mixer->key_dim == mixer->value_dim &&
                       !mixer->output_gate && !mixer->key_is_value && !mixer->indexer && model.streams == 1;
    if (!plain || layer.moe || !layer.mlp || !layer.mlp->gated)
      return "its layers are not all full attention and a gated MLP";
  }
  return "";
}

LayerStack::LayerStack(const std::shared_ptr<exec::Backend>& backend, const Model& model)
    : model_(model), tensors_(backend) {}

KernelTiming LayerStack::measure(const StackLoad& load, const StoppingRule& rule) {
  provide(tensors_, "x", {load.sequences, load.tokens, model_.hidden});
  exec::Graph graph;
  for (std::size_t index = 0; index < model_.layers.size(); ++index) {
    const LayerWriter writer{tensors_, graph, std::to_string(index), load, model_.hidden};
    writer.attend(std::get<GroupedAttention>(model_.layers[index].mixer));
    writer.feed_forward(*model_.layers[index].mlp);
  }
  exec::Executor executor(tensors_);
  executor.load(graph);
  executor.run();
  return take_samples([&] { return executor.time(); }, rule);
}

std::vector<std::pair<Shape, double>> stack_shapes(const Model& model, const StackLoad& load) {
  const Lowered lowered = lower(model, {});
  std::vector<std::pair<Shape, double>> shapes;
  for (const Op& op : lowered.ops) {
    if (op.part != Part::head)
      shapes.emplace_back(scaled(op.shape, 1.0 * load.sequences * load.tokens), op.count);
  }
  for (const AttentionOp& op : lowered.attention) {
    Attention kernel = load.tokens == 1 ? op.decode : op.prefill;
    kernel.sequences = load.sequences;
    kernel.queries = load.tokens;
    kernel.cached = load.cached;
    shapes.emplace_back(kernel, op.count);
  }
  return shapes;
}

}  // namespace servefit
