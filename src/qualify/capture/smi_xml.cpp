// nvidia-smi -q -x.
#include <fmt/core.h>

#include <algorithm>
#include <pugixml.hpp>

#include "base/text.h"
#include "base/xml_size.h"
#include "qualify/capture/smi_snapshot.h"

namespace servefit::qualify {
namespace {

// No reading that is judged lies deeper than this below its GPU.
constexpr int kSmiXmlDepth = 4;

void flatten_xml(const pugi::xml_node& section, const std::string& prefix, int depth, SmiValues& values) {
  for (const pugi::xml_node& child : section.children()) {
    if (child.type() != pugi::node_element) continue;
    const std::string path = prefix + name_key(std::string_view(child.name()).substr(0, 100));
    if (const std::string_view value = trim(child.child_value()); !value.empty())
      values.try_emplace(path, value);
    if (depth > 1) flatten_xml(child, path + "/", depth - 1, values);
  }
}

}  // namespace

std::optional<Capture> read_smi_xml(const CaptureText& source) {
  constexpr std::string_view closing = "</nvidia_smi_log>";
  const std::size_t start = source.text.find("<nvidia_smi_log");
  if (start == std::string_view::npos) return {};
  std::string_view text = source.text.substr(start);
  const std::size_t end = text.rfind(closing);
  const bool closed =
      end != std::string_view::npos && text.find("<nvidia_smi_log", end) == std::string_view::npos;
  // Without its last tag, a value that was cut in two cannot be taken for a whole one.
  text = text.substr(0, closed ? end + closing.size() : text.rfind('>') + 1);

  check_xml_size(text, source.name);
  pugi::xml_document document;
  const pugi::xml_parse_result parsed =
      document.load_buffer(text.data(), text.size(), pugi::parse_default, pugi::encoding_utf8);
  std::string cut = closed ? "" : "the XML stops before its closing tag";
  if (closed && !parsed) {
    const std::string_view read = source.text.substr(0, start + parsed.offset);
    cut = fmt::format("the XML is damaged at line {} ({})", 1 + std::count(read.begin(), read.end(), '\n'),
                      lower(parsed.description()));
  }
  SmiSnapshot snapshot(source);
  for (const pugi::xml_node& log : document.children("nvidia_smi_log")) {
    for (const pugi::xml_node& gpu : log.children("gpu")) {
      SmiValues values = {{"id", gpu.attribute("id").value()}};
      flatten_xml(gpu, "", kSmiXmlDepth, values);
      snapshot.add(values);
    }
  }
  const pugi::xml_node log = document.child("nvidia_smi_log");
  return snapshot.finish("nvidia-smi -q -x", trim(log.child_value("driver_version")),
                         leading_number(log.child_value("attached_gpus")), cut);
}

}  // namespace servefit::qualify
