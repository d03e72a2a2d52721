// Checked access to the keys of a config.json, which families spell in different ways.
#pragma once

#include <initializer_list>

#include "base/node.h"

namespace servefit {

inline constexpr std::size_t kMaxConfigKeys = 1000;
inline constexpr int kMaxModelLayers = 1024;
inline constexpr int kMaxModelHeads = 1 << 14;  ///< also bounds head sizes
inline constexpr int kMaxModelWidth = 1 << 21;  ///< also bounds vocabularies
inline constexpr int kMaxModelLength = 1 << 30;

/// Spellings of one key, the usual one first.
using Spellings = std::initializer_list<std::string_view>;

class ConfigKeys {
 public:
  explicit ConfigKeys(const Node& map) : map_(map) {
    if (map.fields().size() > kMaxConfigKeys)
      map.fail("more than the limit of 1,000 keys; is it a config.json?");
  }

  const Node& node() const { return map_; }

  const Node* find(Spellings keys) const {
    for (const std::string_view key : keys) {
      if (const Node* value = map_.find(key)) return value;
    }
    return nullptr;
  }
  const Node& at(Spellings keys) const {
    if (const Node* value = find(keys)) return *value;
    map_.fail("\"" + std::string(*keys.begin()) + "\" is missing; pass the model's own, whole config.json");
  }

  /// A size that must be given, from 1.
  int size(Spellings keys, int most = kMaxModelWidth) const {
    return static_cast<int>(at(keys).integer(1, most));
  }
  int size_or(Spellings keys, int fallback, int most = kMaxModelWidth) const {
    return find(keys) ? size(keys, most) : fallback;
  }
  /// A size that may be 0, which it is when absent.
  int count(Spellings keys, int most = kMaxModelWidth) const {
    return find(keys) ? static_cast<int>(at(keys).integer(0, most)) : 0;
  }
  bool flag(Spellings keys, bool fallback = false) const {
    return find(keys) ? at(keys).boolean() : fallback;
  }
  std::string text(Spellings keys) const { return find(keys) ? at(keys).text() : ""; }

  /// A layer's item in a list that has one for each layer; nullptr if there is no such list or it is empty.
  const Node* of_layer(Spellings keys, int layer) const {
    const Node* list = find(keys);
    if (!list || list->items().empty()) return nullptr;
    if (layer >= std::ssize(list->items())) list->fail("has fewer items than the model has layers");
    return &list->items()[layer];
  }
  /// Whether a list of layer numbers holds this one.
  bool lists(Spellings keys, int number) const {
    const Node* list = find(keys);
    if (!list) return false;
    if (list->items().size() > kMaxModelLayers) list->fail("has more items than a model may have layers");
    bool found = false;
    for (const Node& item : list->items()) found |= item.integer(0, kMaxModelLayers) == number;
    return found;
  }

 private:
  const Node& map_;
};

}  // namespace servefit
