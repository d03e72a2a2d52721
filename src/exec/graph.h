#pragma once

#include <optional>
#include <string_view>

#include "exec/module.h"

namespace servefit::exec {

inline constexpr std::size_t kMaxInstructions = 100'000;

std::string_view name_of(Operation operation);
/// Throws InputError.
Operation parse_operation(std::string_view name);

struct Instruction {
  Operation operation = Operation::add;
  std::vector<std::string> inputs;
  /// An allocated tensor, which keeps the result, or else a temporary that only later instructions see.
  /// Naming an input works in place.
  std::string output;
  /// Checked if given. A cast needs its type and a slice its shape, unless the output is an allocated tensor.
  std::optional<Type> type;
  std::vector<std::int64_t> shape;
  Attributes attributes;
};

struct Graph {
  std::vector<Instruction> instructions;
  /// Temporaries to keep: load() allocates a tensor for each.
  std::vector<std::string> outputs;
};

/// What the instruction gives for these inputs. Throws InputError with the cause.
Spec result_of(const Instruction& instruction, std::span<const Spec> inputs);

}  // namespace servefit::exec
