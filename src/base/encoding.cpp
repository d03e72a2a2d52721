// Turns the encodings that editors and spreadsheets write into UTF-8.
#include <array>

#include "base/error.h"
#include "base/intake.h"
#include "base/text.h"

namespace servefit {
namespace {

void append_utf8(std::string& out, char32_t code) {
  const int extra = (code >= 0x80 ? 1 : 0) + (code >= 0x800 ? 1 : 0) + (code >= 0x10000 ? 1 : 0);
  constexpr std::array<char32_t, 4> lead = {0, 0xC0, 0xE0, 0xF0};
  out += static_cast<char>(lead.at(extra) | (code >> (6 * extra)));
  for (int i = extra - 1; i >= 0; --i) out += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3F));
}

std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit = [&](std::size_t i) -> char32_t {
    const auto first = static_cast<unsigned char>(bytes[i]);
    const auto second = static_cast<unsigned char>(bytes[i + 1]);
    return big_endian ? first << 8 | second : second << 8 | first;
  };
  std::string out;
  for (std::size_t i = 0; i + 1 < bytes.size(); i += 2) {
    char32_t code = unit(i);
    if ((code & 0xFC00) == 0xD800 && i + 3 < bytes.size() && (unit(i + 2) & 0xFC00) == 0xDC00) {
      i += 2;
      code = 0x10000 + ((code & 0x3FF) << 10 | (unit(i) & 0x3FF));
    } else if ((code & 0xF800) == 0xD800) {
      code = 0xFFFD;
    }
    append_utf8(out, code);
  }
  return out;
}

bool is_utf8(std::string_view bytes) {
  constexpr std::size_t block = 1 << 12;
  while (bytes.size() >= block && is_ascii(bytes.substr(0, block))) bytes.remove_prefix(block);
  int owed = 0;
  for (const char c : bytes) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < 0x80 && owed == 0) continue;
    if (((byte & 0xC0) == 0x80) != (owed > 0)) return false;
    if (owed > 0) {
      --owed;
    } else if (byte < 0xC2 || byte > 0xF4) {
      return false;
    } else {
      owed = 1 + (byte >= 0xE0 ? 1 : 0) + (byte >= 0xF0 ? 1 : 0);
    }
  }
  return owed == 0;
}

std::string from_windows_1252(std::string_view bytes) {
  constexpr std::u16string_view from_0x80 = u"€\uFFFD‚ƒ„…†‡ˆ‰Š‹Œ\uFFFDŽ\uFFFD\uFFFD‘’“”•–—˜™š›œ\uFFFDžŸ";
  static_assert(from_0x80.size() == 32);
  std::string out;
  for (const char c : bytes) {
    const auto byte = static_cast<unsigned char>(c);
    append_utf8(out, byte >= 0x80 && byte < 0xA0 ? from_0x80[byte - 0x80] : byte);
  }
  return out;
}

// Text copied from a chat or a page keeps its code fence. The lines keep their numbers.
std::string without_fence(std::string text) {
  const std::size_t open = text.find_first_not_of("\r\n");
  if (open == std::string::npos || text.compare(open, 3, "```") != 0) return text;
  text.erase(open, text.find_first_of("\r\n", open) - open);
  if (trim(text).ends_with("```")) text.erase(text.rfind("```"));
  return text;
}

}  // namespace

std::string decode_text(std::string bytes) {
  const std::string_view view = bytes;
  if (view.starts_with("\xFF\xFE")) return from_utf16(view.substr(2), false);
  if (view.starts_with("\xFE\xFF")) return from_utf16(view.substr(2), true);
  if (view.size() >= 2 && (view[0] == 0) != (view[1] == 0)) return from_utf16(view, view[0] == 0);
  if (view.starts_with("\xEF\xBB\xBF")) bytes.erase(0, 3);
  if (!is_utf8(bytes)) return from_windows_1252(bytes);
  return bytes;
}

std::string decode_file(std::string bytes, std::string_view name) {
  using namespace std::string_view_literals;
  constexpr std::string_view packed = "a compressed file; unpack it";
  constexpr std::string_view document = "a word processor's document; save it as plain text";
  constexpr auto kinds = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"\x1F\x8B", packed},
      {"\x28\xB5\x2F\xFD", packed},
      {"\xFD\x37zXZ", packed},
      {"BZh91AY", packed},
      {"PK\x03\x04", "a workbook or a zip archive; save the sheet as CSV, or unpack it"},
      {"\xD0\xCF\x11\xE0", "a workbook or a document; save it as CSV or plain text"},
      {"{\\rtf", document},
      {"%PDF-", document},
      {"PAR1\x15", "a Parquet file; save it as CSV"},
      {"\xFF\xFE\0\0"sv, "UTF-32 text; save it as UTF-8"},
  });
  for (const auto& [start, kind] : kinds) {
    if (bytes.starts_with(start)) throw InputError(std::string(name).append(": this is ").append(kind));
  }
  return without_fence(decode_text(std::move(bytes)));
}

}  // namespace servefit
