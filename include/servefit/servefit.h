// The public C++ interface of servefit. Commands, flags and result fields have the names of the command line.
#pragma once

#include <cstddef>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace servefit {
inline namespace v1 {

/// Such as "0.1.0".
std::string_view version();

/// A run that gave no result. what() names the place, the cause and the fix.
class Failure : public std::runtime_error {
 public:
  Failure(const std::string& message, int status) : std::runtime_error(message), status_(status) {}
  /// 2 for bad input, 3 for a sound request that could not be carried out.
  int status() const { return status_; }

 private:
  int status_;
};

/// A flag, named without its leading dashes, and its value or values.
struct Argument {
  Argument(std::string flag, std::string value);
  Argument(std::string flag, const char* value);
  Argument(std::string flag, double value);
  Argument(std::string flag, bool on);
  template <class Whole, std::enable_if_t<std::is_integral_v<Whole>, int> = 0>
  Argument(std::string flag, Whole value) : Argument(std::move(flag), std::to_string(value)) {}
  Argument(std::string flag, std::vector<std::string> several);
  Argument(std::string flag, std::initializer_list<std::string> several);

  std::string name;
  std::vector<std::string> values;
};

/// Told now and then how far a long run has come, from 0 to 1, possibly from several threads at once. What it
/// throws stops the run and reaches the caller.
using OnProgress = std::function<void(std::string_view task, double done)>;

/// Cheap to copy, and safe to read from several threads.
class Result {
 public:
  /// 0, or 1 when the answer is no: nothing meets the limits, or a layout does not fit.
  int status() const;
  const std::vector<std::string>& warnings() const;

  /// A field of the JSON by its path, such as "best.workers.0.tp". Empty if it, or a field on the way, is
  /// null. These throw Failure for a path that does not exist or a field of another type.
  std::optional<double> number(std::string_view path) const;
  std::optional<std::string> text(std::string_view path) const;
  /// The length of a list, such as "plans".
  std::size_t size(std::string_view path) const;

  std::string to_text() const;
  std::string to_json() const;
  std::string to_csv() const;
  std::string to_markdown() const;
  std::string to_html() const;

 private:
  struct State;
  explicit Result(std::shared_ptr<const State> state);
  friend Result run(std::string_view, const std::vector<Argument>&, const OnProgress&);

  std::shared_ptr<const State> state_;
};

/// Runs a command, such as "plan" or "tables query". Prints nothing. Throws Failure.
Result run(std::string_view command, const std::vector<Argument>& arguments, const OnProgress& progress = {});

}  // namespace v1
}  // namespace servefit
