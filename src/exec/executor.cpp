// Loading has three passes. Naming gives every result a value of its own, as in static single assignment, so
// that working in place needs no special case. Fusion joins an elementwise instruction to the next when
// nothing else can see its result. Placing gives each temporary a block that is free for its lifetime.
#include "exec/executor.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/text.h"

namespace servefit::exec {
namespace {

constexpr int kNone = -1;
constexpr std::int64_t kBlockAlignment = 256;

struct Value {
  Spec spec;
  std::string_view name;
  bool kept = false;        ///< it is written to the tensor of that name
  bool superseded = false;  ///< a later instruction writes that name again
  int readers = 0;          ///< instructions that read it
  int last_instruction = kNone;
  int last_step = kNone;
  int block = kNone;
};

/// A Call whose operands are still values.
struct Step {
  const Instruction* instruction;
  std::vector<int> inputs;
  int output;
  std::vector<std::pair<Operation, int>> chain;

  std::vector<int> reads() const {
    std::vector<int> all = inputs;
    for (const auto& link : chain) {
      if (link.second != kNone) all.push_back(link.second);
    }
    return all;
  }
};

bool is_elementwise(Operation operation) { return operation <= Operation::silu; }

bool works_in_place(Operation operation) {
  return operation <= Operation::rope || operation == Operation::all_reduce || operation == Operation::insert;
}

class Loader {
 public:
  Loader(const Graph& graph, Tensors& tensors)
      : tensors_(tensors), outputs_(graph.outputs.begin(), graph.outputs.end()) {
    if (graph.instructions.size() > kMaxInstructions) {
      throw InputError(fmt::format("a graph has at most {} instructions", format_count(kMaxInstructions)));
    }
    for (const Instruction& instruction : graph.instructions) {
      try {
        add_step(instruction);
      } catch (const InputError& error) {
        throw InputError(fmt::format("{}: {}", place_of(instruction, steps_.size()), error.what()));
      }
    }
    for (const std::string& output : graph.outputs) value_named(output);
    refuse_unsupported();
  }

  void chain(Fusion fusion) {
    std::vector<Step> joined;
    for (std::size_t index = 0; index < steps_.size(); ++index) {
      Step& step = steps_[index];
      const Operation operation = step.instruction->operation;
      if (!is_elementwise(operation)) {
        joined.push_back(std::move(step));
        continue;
      }
      const bool joins = fusion == Fusion::on && !joined.empty() && feeds_only(joined.back(), index);
      const int carried = joins ? joined.back().output : step.inputs.front();
      const int other = step.inputs.front() == carried ? step.inputs.back() : step.inputs.front();
      if (!joins) joined.push_back({step.instruction, {carried}});
      joined.back().chain.emplace_back(operation, other == carried ? kNone : other);
      joined.back().output = step.output;
    }
    steps_ = std::move(joined);
  }

  /// Returns the bytes that all the blocks take.
  std::int64_t place() {
    for (std::size_t index = 0; index < steps_.size(); ++index) {
      for (const int input : steps_[index].reads()) values_[input].last_step = static_cast<int>(index);
    }
    for (std::size_t index = 0; index < steps_.size(); ++index)
      place_step(steps_[index], static_cast<int>(index));
    std::int64_t total = 0;
    for (const std::int64_t size : block_sizes_) {
      block_offsets_.push_back(total);
      total += size;
    }
    return total;
  }

  /// Allocates the outputs that are new, and adds every tensor in use to `held`.
  std::vector<Call> calls(void* blocks, std::vector<Memory>& held) {
    for (const auto& [name, index] : current_) {
      if (!values_[index].kept) continue;
      if (tensors_.find(name) == nullptr) tensors_.allocate(name, values_[index].spec);
      held.push_back(tensors_.at(name).memory);
    }
    const auto address = [&](int index) -> void* {
      if (index == kNone) return nullptr;
      const Value& value = values_[index];
      return value.kept ? tensors_.at(value.name).memory.get()
                        : static_cast<std::byte*>(blocks) + block_offsets_[value.block];
    };
    std::vector<Call> calls;
    calls.reserve(steps_.size());
    for (const Step& step : steps_) {
      Call& call = calls.emplace_back();
      call.operation = step.instruction->operation;
      call.attributes = step.instruction->attributes;
      call.output = {address(step.output), values_[step.output].spec};
      for (const int input : step.inputs) call.inputs.push_back({address(input), values_[input].spec});
      for (const auto& [operation, other] : step.chain) call.chain.push_back({operation, address(other)});
    }
    return calls;
  }

 private:
  static std::string place_of(const Instruction& instruction, std::size_t index) {
    return fmt::format("instruction {} ({} into {})", index + 1, name_of(instruction.operation),
                       quote(instruction.output));
  }

  int value_named(const std::string& name) {
    if (const auto found = current_.find(name); found != current_.end()) return found->second;
    values_.push_back({tensors_.at(name).spec, name, true});
    return current_[name] = static_cast<int>(values_.size()) - 1;
  }

  void add_step(const Instruction& instruction) {
    if (instruction.output.empty()) throw InputError("needs an output's name");
    const int index = static_cast<int>(steps_.size());
    Step step{&instruction};
    std::vector<Spec> specs;
    for (const std::string& name : instruction.inputs) {
      step.inputs.push_back(value_named(name));
      Value& value = values_[step.inputs.back()];
      if (std::exchange(value.last_instruction, index) != index) ++value.readers;
      specs.push_back(value.spec);
    }
    const bool exists = tensors_.find(instruction.output) != nullptr || current_.contains(instruction.output);
    const bool kept = tensors_.find(instruction.output) != nullptr || outputs_.contains(instruction.output);
    Value result{.name = instruction.output, .kept = kept};
    if (kept && exists) {
      result.spec = overwrite(instruction, specs, values_[value_named(instruction.output)]);
    } else {
      result.spec = result_of(instruction, specs);
    }
    step.output = current_[instruction.output] = static_cast<int>(values_.size());
    values_.push_back(std::move(result));
    steps_.push_back(std::move(step));
  }

  /// Checks an instruction that writes a tensor which is already there.
  static Spec overwrite(Instruction instruction, std::span<const Spec> inputs, Value& old) {
    if (!instruction.type) instruction.type = old.spec.type;
    if (instruction.shape.empty()) instruction.shape = old.spec.shape;
    Spec result = result_of(instruction, inputs);
    if (result != old.spec) {
      throw InputError(
          fmt::format("gives {}, but {} is {}", describe(result), quote(old.name), describe(old.spec)));
    }
    const Operation operation = instruction.operation;
    const int safe = is_elementwise(operation)   ? static_cast<int>(inputs.size())
                     : works_in_place(operation) ? 1
                                                 : 0;
    if (std::find(instruction.inputs.begin() + safe, instruction.inputs.end(), old.name) !=
        instruction.inputs.end()) {
      throw InputError("cannot overwrite that input while it reads it; name another output");
    }
    old.superseded = true;
    return result;
  }

  void refuse_unsupported() const {
    std::set<std::pair<Operation, Type>> asked;
    for (std::size_t index = 0; index < steps_.size(); ++index) {
      const Step& step = steps_[index];
      const Type type = values_[step.inputs.front()].spec.type;
      if (!asked.emplace(step.instruction->operation, type).second) continue;
      const std::string why = tensors_.backend()->refusal(step.instruction->operation, type);
      if (!why.empty()) throw Unavailable(fmt::format("{}: {}", place_of(*step.instruction, index), why));
    }
  }

  bool feeds_only(const Step& step, std::size_t instruction) const {
    const Value& value = values_[step.output];
    return !step.chain.empty() && value.readers == 1 &&
           value.last_instruction == static_cast<int>(instruction) && (!value.kept || value.superseded);
  }

  void place_step(const Step& step, int index) {
    std::vector<int> ending = step.reads();
    std::erase_if(ending,
                  [&](int input) { return values_[input].kept || values_[input].last_step != index; });
    std::ranges::sort(ending);
    ending.erase(std::unique(ending.begin(), ending.end()), ending.end());

    Value& output = values_[step.output];
    const int first = step.inputs.front();
    const Operation operation = step.instruction->operation;
    if (!output.kept) {
      const bool first_ends = std::ranges::count(ending, first) > 0;
      const bool read_twice = step.inputs.size() > 1 && step.inputs[1] == first;
      if (works_in_place(operation) && first_ends && !read_twice) {
        output.block = values_[first].block;
        std::erase(ending, first);
      } else {
        output.block = take_block(output.spec.bytes());
      }
      if (output.last_step == kNone) ending.push_back(step.output);
    }
    for (const int value : ending)
      free_blocks_.emplace(block_sizes_[values_[value].block], values_[value].block);
  }

  /// The smallest free block that is large enough, else the largest, grown.
  int take_block(std::int64_t bytes) {
    bytes = (bytes + kBlockAlignment - 1) / kBlockAlignment * kBlockAlignment;
    if (free_blocks_.empty()) {
      block_sizes_.push_back(bytes);
      return static_cast<int>(block_sizes_.size()) - 1;
    }
    auto found = free_blocks_.lower_bound(bytes);
    if (found == free_blocks_.end()) --found;
    const int block = found->second;
    free_blocks_.erase(found);
    block_sizes_[block] = std::max(block_sizes_[block], bytes);
    return block;
  }

  Tensors& tensors_;
  std::set<std::string_view> outputs_;
  std::vector<Value> values_;
  std::map<std::string_view, int> current_;
  std::vector<Step> steps_;
  std::vector<std::int64_t> block_sizes_;
  std::vector<std::int64_t> block_offsets_;
  std::multimap<std::int64_t, int> free_blocks_;
};

}  // namespace

void Executor::load(const Graph& graph, Fusion fusion) {
  Loader loader(graph, tensors_);
  loader.chain(fusion);
  const std::int64_t bytes = loader.place();
  program_.reset();
  held_.clear();
  backend_ = tensors_.backend();
  if (bytes > 0) held_.push_back(allocate_memory(backend_, bytes, "the graph's working space"));
  const std::vector<Call> calls = loader.calls(bytes > 0 ? held_.front().get() : nullptr, held_);
  program_ = backend_->compile(calls);
  calls_ = calls.size();
  temporary_bytes_ = bytes;
}

Program& Executor::program() const {
  if (!program_) throw InputError("no graph is loaded");
  return *program_;
}

}  // namespace servefit::exec
