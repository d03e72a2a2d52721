#include "qualify/fleet/node_list.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/files.h"
#include "base/intake.h"
#include "base/text.h"
#include "qualify/capture/readers.h"

namespace servefit::qualify {
namespace {

constexpr std::size_t kLongestNodePattern = 100'000;
constexpr std::size_t kLongestNodeName = 253;

[[noreturn]] void refuse_nodes(std::string_view pattern, std::string_view cause) {
  throw InputError(
      fmt::format("--nodes: {} {}; write names as in gpu[01-04,09],login", quote(pattern), cause));
}

void expand_pattern(const std::string& done, std::string_view rest, std::string_view pattern,
                    std::vector<std::string>& names) {
  const std::string start = done + std::string(before(rest, "["));
  if (start.size() > kLongestNodeName) refuse_nodes(pattern, "makes a name past the limit of 253 characters");
  if (!holds(rest, "[")) {
    const auto is_plain = [](unsigned char c) {
      return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
    };
    if (!std::all_of(start.begin(), start.end(), is_plain) ||
        std::isalnum(static_cast<unsigned char>(start.front())) == 0)
      refuse_nodes(pattern, "is not a host's name");
    if (names.size() >= kMaxFleetNodes)
      refuse_nodes(pattern, fmt::format("makes more than {} nodes", format_count(kMaxFleetNodes)));
    names.push_back(start);
    return;
  }
  if (!holds(after(rest, "["), "]")) refuse_nodes(pattern, "lacks a closing bracket");
  for (const std::string_view range : split(before(after(rest, "["), "]"), ',')) {
    const std::string_view first = trim(before(range, "-"));
    const std::string_view last = holds(range, "-") ? trim(after(range, "-")) : first;
    const auto is_index = [](std::string_view text) {
      return !text.empty() && text.size() < 10 &&
             text.find_first_not_of("0123456789") == std::string_view::npos;
    };
    if (!is_index(first) || !is_index(last) || to_number(first) > to_number(last))
      refuse_nodes(pattern, "has a bad range");
    for (int i = std::stoi(std::string(first)), end = std::stoi(std::string(last)); i <= end; ++i)
      expand_pattern(fmt::format("{}{:0{}}", start, i, first.size()), after(rest, "]"), pattern, names);
  }
}

void expand_list(std::string_view list, std::vector<std::string>& names) {
  bool bracketed = false;
  std::size_t start = 0;
  for (std::size_t at = 0; at <= list.size(); ++at) {
    if (at < list.size() && (list[at] == '[' || list[at] == ']')) bracketed = list[at] == '[';
    if (at < list.size() && (bracketed || !holds(",; \t\"", list.substr(at, 1)))) continue;
    const std::string_view pattern = list.substr(start, at - start);
    if (pattern.size() > kLongestNodePattern)
      refuse_nodes(pattern, "is past the limit of 100,000 characters");
    if (!pattern.empty()) expand_pattern("", pattern, pattern, names);
    start = at + 1;
  }
}

// What sinfo or a spreadsheet puts above a column of names.
bool is_node_heading(std::string_view line) {
  constexpr auto headings = std::to_array<std::string_view>(
      {"name", "node", "nodes", "nodelist", "nodename", "host", "hosts", "hostname", "hostnames"});
  return std::ranges::count(headings, name_key(line)) > 0;
}

}  // namespace

std::vector<std::string> expand_nodes(const std::vector<std::string>& lists) {
  std::vector<std::string> names;
  for (const std::string& list : lists) {
    const bool is_file = list.starts_with('@');
    const std::string text = plain_characters(is_file ? read_text(list.substr(1), mebibytes(16)) : list);
    const std::size_t earlier = names.size();
    for (std::string_view rest = text, line; take_line(rest, line);) {
      line = before(line, "#");
      if (!is_file || names.size() > earlier || !is_node_heading(line)) expand_list(line, names);
    }
    if (names.size() == earlier) refuse_nodes(list, "names no node");
  }
  std::sort(names.begin(), names.end());
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

}  // namespace servefit::qualify
