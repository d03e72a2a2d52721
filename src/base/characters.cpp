// Characters that look like ASCII, or like nothing, and that terminals, web pages and input methods leave in
// text.
#include <algorithm>
#include <array>
#include <cstring>

#include "base/intake.h"
#include "base/text.h"

namespace servefit {
namespace {

constexpr auto kUnicodeSpaces =
    std::to_array<std::string_view>({"\u00A0", "\u2002", "\u2003", "\u2007", "\u2009", "\u202F", "\u3000"});
constexpr auto kZeroWidth =
    std::to_array<std::string_view>({"\u200B", "\u200E", "\u200F", "\u2060", "\uFEFF"});

bool is_ascii_byte(char c) { return static_cast<unsigned char>(c) < 0x80; }

std::size_t size_of_first(std::string_view text, std::span<const std::string_view> characters) {
  const auto found =
      std::ranges::find_if(characters, [&](std::string_view c) { return text.starts_with(c); });
  return found != characters.end() ? found->size() : 0;
}

// U+FF01 to U+FF5E are ! to ~. Otherwise 0.
char from_fullwidth(std::string_view text) {
  if (text.size() < 3 || text[0] != '\xEF' || (text[1] != '\xBC' && text[1] != '\xBD')) return 0;
  const int code = (text[1] == '\xBC' ? 0x20 : 0x60) + (text[2] & 0x3F);
  return code > ' ' && code <= '~' ? static_cast<char>(code) : '\0';
}

}  // namespace

bool is_ascii(std::string_view text) {
  std::uint64_t seen = 0;
  for (std::uint64_t word = 0; text.size() >= sizeof word; text.remove_prefix(sizeof word)) {
    std::memcpy(&word, text.data(), sizeof word);
    seen |= word;
  }
  return (seen & 0x8080'8080'8080'8080) == 0 && std::ranges::all_of(text, is_ascii_byte);
}

std::size_t unicode_blank_size(std::string_view text) {
  if (text.empty() || is_ascii_byte(text[0])) return 0;
  return size_of_first(text, kUnicodeSpaces) + size_of_first(text, kZeroWidth);
}

std::string_view trim_unicode(std::string_view text) {
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    text = trim(text.substr(unicode_blank_size(text)));
    for (const std::size_t size : {2, 3}) {
      if (text.size() >= size && unicode_blank_size(text.substr(text.size() - size)) == size)
        text.remove_suffix(size);
    }
  }
  return text;
}

std::string plain_characters(std::string_view text) {
  std::string plain;
  plain.reserve(text.size());
  while (!text.empty()) {
    auto size = static_cast<std::size_t>(std::ranges::find_if_not(text, is_ascii_byte) - text.begin());
    if (size > 0) {
      plain += text.substr(0, size);
    } else if (const char narrow = text.starts_with("\u2212") ? '-' : from_fullwidth(text); narrow != 0) {
      plain += narrow;
      size = 3;
    } else if (size = unicode_blank_size(text); size > 0) {
      if (size_of_first(text, kUnicodeSpaces) > 0) plain += ' ';
    } else {
      plain += text[0];
      size = 1;
    }
    text.remove_prefix(size);
  }
  return plain;
}

std::string plain_output(std::string_view output) {
  std::string plain;
  plain.reserve(output.size());
  for (std::size_t i = 0; i < output.size(); ++i) {
    const std::string_view rest = output.substr(i);
    if (rest.starts_with("\x1b[")) {
      const std::size_t end = std::min(rest.find_first_not_of("0123456789;?", 2), rest.size());
      i += end < rest.size() && rest[end] >= '@' ? end : end - 1;
    } else if (rest[0] == '\r') {
      if (!rest.starts_with("\r\n")) plain += '\n';
    } else if (rest[0] == '\n' || rest[0] == '\t' || static_cast<unsigned char>(rest[0]) >= ' ') {
      plain += rest[0];
    }
  }
  return plain;
}

}  // namespace servefit
