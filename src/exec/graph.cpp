#include "exec/graph.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/wording.h"
#include "exec/tensors.h"

namespace servefit::exec {
namespace {

constexpr std::string_view kOperationNames[] = {"add",  "multiply", "silu",      "rms_norm", "softmax",
                                                "rope", "gemm",     "attention", "moe",      "all_reduce",
                                                "cast", "slice",    "insert"};
constexpr std::size_t kInputCounts[] = {2, 2, 1, 2, 1, 1, 2, 3, 4, 1, 1, 1, 2};

using Sizes = std::vector<std::int64_t>;

/// One instruction's inputs, and the way to refuse them.
struct Inputs {
  std::span<const Spec> specs;

  const Sizes& operator[](std::size_t index) const { return specs[index].shape; }
  void require(bool holds, std::string_view form) const {
    if (holds) return;
    std::string given;
    for (const Spec& spec : specs) add_part(given, ", ", describe(spec));
    throw InputError(fmt::format("needs {}, but got {}", form, given));
  }
};

Sizes with_columns(Sizes shape, std::int64_t columns) {
  shape.back() = columns;
  return shape;
}

Sizes attention_shape(const Inputs& in) {
  const Sizes& q = in[0];
  const Sizes& k = in[1];
  in.require(q.size() == 4 && k.size() == 4 && k == in[2] && q[0] == k[0] && q[3] == k[3],
             "q [sequences, queries, heads, d] and k and v [sequences, length, kv_heads, d]");
  in.require(q[2] % k[2] == 0, "kv_heads to divide heads");
  in.require(q[1] <= k[1], "a length that includes the queries");
  return {q[0], q[1], q[2] * q[3]};
}

Sizes moe_shape(const Inputs& in, int top_k) {
  const std::int64_t hidden = in[0].back();
  const std::int64_t experts = in[1].back();
  const std::int64_t width = in[3].back();
  in.require(in[1] == with_columns(in[0], experts) && in[2] == Sizes{experts, 2 * width, hidden} &&
                 in[3] == Sizes{experts, hidden, width},
             "x [..., h], logits [..., experts], gate and up [experts, 2 w, h] and down [experts, h, w]");
  in.require(top_k >= 1 && top_k <= experts, "a top_k from 1 to the number of experts");
  return in[0];
}

Sizes slice_shape(const Inputs& in, const Instruction& instruction) {
  if (instruction.shape.empty()) throw InputError("needs the output's shape");
  const Spec result{in.specs[0].type, instruction.shape};
  check_spec(result);
  const std::int64_t offset = instruction.attributes.offset;
  const std::int64_t rows = in.specs[0].rows();
  in.require(
      result.elements() % rows == 0 && offset >= 0 && result.elements() / rows <= in[0].back() - offset,
      fmt::format("rows that fill {} from column {} on", describe(result), offset));
  return result.shape;
}

Sizes insert_shape(const Inputs& in, const Instruction& instruction) {
  Sizes grown = in[1];
  if (grown.size() >= 2 && in[0].size() >= 2) grown[1] = in[0][1];
  in.require(grown.size() >= 2 && grown == in[0],
             "a cache [sequences, length, ...] and new [sequences, tokens, ...]");
  const std::int64_t position = instruction.attributes.position;
  in.require(position >= 0 && in[1][1] <= in[0][1] - position,
             fmt::format("room for the tokens at position {}", position));
  if (instruction.output != instruction.inputs[0])
    throw InputError("works in place: its output must be its first input");
  if (instruction.output == instruction.inputs[1]) throw InputError("needs two different inputs");
  return in[0];
}

Sizes result_shape(const Instruction& instruction, const Inputs& in) {
  switch (instruction.operation) {
    case Operation::add:
    case Operation::multiply: in.require(in[0] == in[1], "inputs of one shape"); break;
    case Operation::rms_norm: in.require(in[1] == Sizes{in[0].back()}, "x [..., d] and a weight [d]"); break;
    case Operation::rope:
      in.require(in[0].size() == 4 && in[0][3] % 2 == 0, "x [sequences, tokens, heads, d] with an even d");
      break;
    case Operation::gemm:
      in.require(in[1].size() == 2 && in[1][1] == in[0].back(), "x [..., k] and a weight [n, k]");
      return with_columns(in[0], in[1][0]);
    case Operation::attention: return attention_shape(in);
    case Operation::moe: return moe_shape(in, instruction.attributes.top_k);
    case Operation::slice: return slice_shape(in, instruction);
    case Operation::insert: return insert_shape(in, instruction);
    default: break;
  }
  return in[0];
}

Type result_type(const Instruction& instruction, const Inputs& in) {
  const Type type = in.specs[0].type;
  in.require(std::ranges::all_of(in.specs, [&](const Spec& spec) { return spec.type == type; }),
             "inputs of one type");
  if (instruction.operation == Operation::cast) {
    if (!instruction.type) throw InputError("needs the output's type");
    return *instruction.type;
  }
  if (instruction.operation == Operation::gemm) {
    in.require(type != Type::int32, "int8 or a floating-point type");
    return product_type(type);
  }
  in.require(type == Type::fp32 || type == Type::bf16 || type == Type::fp16, "fp32, bf16 or fp16");
  return type;
}

}  // namespace

std::string_view name_of(Operation operation) { return kOperationNames[static_cast<int>(operation)]; }

Operation parse_operation(std::string_view name) {
  return static_cast<Operation>(choose("operation", name, kOperationNames));
}

Spec result_of(const Instruction& instruction, std::span<const Spec> inputs) {
  const std::size_t wanted = kInputCounts[static_cast<int>(instruction.operation)];
  if (inputs.size() != wanted) {
    throw InputError(fmt::format("takes {}, not {}", counted(wanted, "input"), inputs.size()));
  }
  Spec result{result_type(instruction, {inputs}), result_shape(instruction, {inputs})};
  check_spec(result);
  const Spec declared{instruction.type.value_or(result.type),
                      instruction.shape.empty() ? result.shape : instruction.shape};
  if (declared != result) {
    throw InputError(fmt::format("gives {}, but {} is {}", describe(result), quote(instruction.output),
                                 describe(declared)));
  }
  return result;
}

}  // namespace servefit::exec
