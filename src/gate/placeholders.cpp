#include "gate/placeholders.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace servefit::gate {
namespace {

bool is_word_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

std::string placeholder_value(std::string_view name, const Variables& values) {
  std::vector<std::string_view> known;
  for (const auto& [each, value] : values) {
    if (each == name) return value;
    known.emplace_back(each);
  }
  throw InputError(
      fmt::format("{}; write {{{{{}}}}} to keep the braces", unknown_name("placeholder", name, known), name));
}

}  // namespace

bool is_identifier(std::string_view name) {
  return !name.empty() && name.front() > '9' && std::ranges::all_of(name, is_word_character);
}

std::string fill_in(std::string_view text, const Variables& values, bool inherit) {
  std::string out;
  while (!text.empty()) {
    const bool variable = text.starts_with("${");
    const bool escaped = text.starts_with("{{");
    const std::size_t start = variable || escaped ? 2 : 1;
    const std::size_t end = variable || text[0] == '{' ? text.find(escaped ? "}}" : "}") : std::string::npos;
    const std::string name(end != std::string::npos ? text.substr(start, end - start) : "");
    const std::size_t length = is_identifier(name) ? end + (escaped ? 2 : 1) : 1;
    if (length == 1 || (variable && !inherit)) {
      out += text.substr(0, length);
    } else if (variable) {
      out += environment(name.c_str()).value_or("");
    } else {
      out += escaped ? "{" + name + "}" : placeholder_value(name, values);
    }
    text.remove_prefix(length);
  }
  return out;
}

std::string variable_for(std::string_view placeholder) {
  std::string name = "GATE_";
  for (const char c : placeholder) name += c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return name;
}

std::string path_safe(std::string_view text) {
  std::string safe(text.substr(0, 100));
  for (char& c : safe) {
    if (!is_word_character(c) && (&c == safe.data() || (c != '.' && c != '=' && c != '-'))) c = '_';
  }
  if (safe == text && !safe.empty()) return safe;
  std::uint32_t hash = 2166136261;  // FNV-1a
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 16777619;
  return fmt::format("{}_{:08x}", safe, hash);
}

}  // namespace servefit::gate
