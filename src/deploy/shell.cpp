#include "deploy/shell.h"

#include <algorithm>

namespace servefit {

std::string shell_word(std::string_view text) {
  constexpr std::string_view plain = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-./:,+";
  if (!text.empty() && text.find_first_not_of(plain) == std::string_view::npos) return std::string(text);
  if (text.find_first_of("'$`\\!") == std::string_view::npos) return fmt::format("'{}'", text);
  std::string word = "\"";
  for (const char c : text) {
    if (c == '$' || c == '`' || c == '\\' || c == '"') word += '\\';
    word += c;
  }
  return word + '"';
}

std::string fill(std::string_view text, Fillings fillings) {
  std::string out;
  for (std::size_t at = text.find('@'); at != std::string_view::npos; at = text.find('@')) {
    out += text.substr(0, at);
    text.remove_prefix(at + 1);
    const std::string_view name = text.substr(0, text.find('@'));
    const auto* found = std::ranges::find_if(fillings, [&](const auto& pair) { return pair.first == name; });
    if (found == fillings.end() || name.size() == text.size()) {
      out += '@';
    } else {
      out += found->second;
      text.remove_prefix(name.size() + 1);
    }
  }
  return out += text;
}

std::string Arguments::shell_lines() const {
  std::string lines;
  for (const auto& [flag, value] : all)
    lines += fmt::format("  {}{} \\\n", flag, value.empty() ? "" : " " + shell_word(value));
  return lines;
}

}  // namespace servefit
