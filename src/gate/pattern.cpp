#include "gate/pattern.h"

#include <regex.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"

namespace servefit::gate {
namespace {

// POSIX lacks \d, and takes a backslash inside brackets for itself.
std::string posix_form(std::string_view pattern) {
  std::string out;
  bool in_brackets = false;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const std::string_view rest = pattern.substr(i);
    if (rest[0] == '\\' && rest.size() > 1) {
      const char next = pattern[++i];
      if (next == 'd') {
        out += in_brackets ? "0-9" : "[0-9]";
      } else if (next == 't') {
        out += '\t';
      } else if (!in_brackets) {
        out += rest.substr(0, 2);
      } else if (next == 's' || next == 'w') {
        out += next == 's' ? "[:space:]" : "[:alnum:]_";
      } else {
        out += std::string("[.") + next + ".]";
      }
      continue;
    }
    if (!in_brackets && (rest.starts_with("(?") || rest.starts_with("*?") || rest.starts_with("+?")))
      throw InputError("(?...) and lazy repeats are not supported; use plain groups and greedy repeats");
    const std::size_t length =
        in_brackets && rest.starts_with("[:") ? std::min(rest.find(":]"), rest.size()) + 2 : 1;
    if (length == 1) in_brackets = in_brackets ? rest[0] != ']' : rest[0] == '[';
    out += rest.substr(0, length);
    i += length - 1;
  }
  return out;
}

}  // namespace

struct Pattern::Compiled {
  regex_t regex{};

  explicit Compiled(const std::string& text) {
    const int fault = ::regcomp(&regex, posix_form(text).c_str(), REG_EXTENDED);
    if (fault == 0) return;
    std::array<char, 200> message{};
    ::regerror(fault, &regex, message.data(), message.size());
    throw InputError(quote(text) + " is not a regular expression: " + lower(message.data()));
  }
  Compiled(const Compiled&) = delete;
  Compiled& operator=(const Compiled&) = delete;
  ~Compiled() { ::regfree(&regex); }
};

Pattern::Pattern(std::string text) : text_(std::move(text)), compiled_(std::make_shared<Compiled>(text_)) {}

std::size_t Pattern::groups() const { return compiled_->regex.re_nsub; }

std::optional<std::vector<std::string>> Pattern::last_match(std::string_view output) const {
  std::vector<regmatch_t> spans(groups() + 1);
  std::optional<std::vector<std::string>> last;
  while (!last && !output.empty()) {
    const std::size_t start = output.rfind('\n') + 1;
    const std::string line(output.substr(start));
    output = output.substr(0, start > 0 ? start - 1 : 0);
    for (std::size_t at = 0; at < line.size();) {
      if (::regexec(&compiled_->regex, &line[at], spans.size(), spans.data(), at > 0 ? REG_NOTBOL : 0) != 0)
        break;
      last.emplace();
      for (const regmatch_t& span : spans)
        last->push_back(span.rm_so < 0 ? "" : line.substr(at + span.rm_so, span.rm_eo - span.rm_so));
      at += std::max(1, spans[0].rm_eo);
    }
  }
  return last;
}

}  // namespace servefit::gate
