#include "qualify/healthy.h"

#include <algorithm>

#include "base/builtin.h"
#include "base/document.h"
#include "base/error.h"
#include "base/text.h"
#include "device/catalogue.h"

namespace servefit::qualify {
namespace {

Node healthy_cards() {
  const auto file = std::ranges::find(builtin_files(), "healthy.yaml", &BuiltinFile::name);
  return parse_yaml(file->content, file->name).at("cards");
}

}  // namespace

std::optional<Device> device_reported_as(std::string_view name) {
  const Node cards = healthy_cards();
  for (const Node& card : cards.fields()) {
    if (card.find("reported") == nullptr) continue;
    for (const Node& reported : card.at("reported").items()) {
      if (name_key(reported.text()) == name_key(name)) return find_device(card.key());
    }
  }
  try {
    return find_device(name_key(name));
  } catch (const InputError&) {
    return {};
  }
}

std::vector<Reference> references_of(const Device& device) {
  const Node cards = healthy_cards();
  const Node* card = cards.find(device.name);
  const Node* rates = card != nullptr ? card->find("rates") : nullptr;
  std::vector<Reference> references;
  const auto add = [&](const char* type, double peak) {
    if (const Node* rate = rates != nullptr ? rates->find(type) : nullptr) {
      references.push_back({type, rate->number(), true});
    } else if (peak > 0) {
      references.push_back({type, peak, false});
    }
  };
  // The catalogue's fp32 matrix peak is that of tf32.
  for (const auto& [type, format] : {std::pair{"int8", Dtype::int8},
                                     {"fp8", Dtype::fp8},
                                     {"fp16", Dtype::fp16},
                                     {"bf16", Dtype::bf16},
                                     {"tf32", Dtype::fp32},
                                     {"nvfp4", Dtype::nvfp4}}) {
    add(type, device.matrix_peak(format).value / 1e12);
  }
  add("fp64", 0);
  add("memory", device.bandwidth.value / 1e9);
  return references;
}

}  // namespace servefit::qualify
