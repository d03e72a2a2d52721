// Bounds-checked reading of bytes, and of Thrift's compact protocol, in which Parquet keeps its metadata.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "base/error.h"

namespace servefit {

/// The cause alone; the Parquet reader adds the file and the fix.
struct CorruptData : InputError {
  using InputError::InputError;
};

class ByteCursor {
 public:
  explicit ByteCursor(std::string_view bytes) : rest_(bytes) {}

  std::string_view rest() const { return rest_; }

  std::string_view take(std::uint64_t count) {
    if (count > rest_.size()) throw CorruptData("data ends early");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  /// Little-endian, like every supported host.
  template <class T>
  T fixed() {
    T value{};
    std::memcpy(&value, take(sizeof(T)).data(), sizeof(T));
    return value;
  }

  std::uint64_t varint() {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const auto byte = fixed<std::uint8_t>();
      value |= static_cast<std::uint64_t>(byte & 0x7FU) << shift;
      if (byte < 0x80) return value;
    }
    throw CorruptData("an integer is longer than 64 bits");
  }

 private:
  std::string_view rest_;
};

/// One value at a cursor. Read it with exactly one accessor, or not at all and it is skipped.
class ThriftValue {
 public:
  /// The struct that starts at the cursor.
  explicit ThriftValue(ByteCursor& in) : ThriftValue(in, kStruct, 0) {}

  bool boolean() const { return type_ == kTrue; }

  /// An integer that must not be negative: a size, an offset or an enumerator.
  std::uint64_t natural() {
    claim(type_ >= kShort && type_ <= kLong);
    const std::uint64_t zigzag = in_.varint();
    if ((zigzag & 1U) != 0) throw CorruptData("a size is negative");
    return zigzag >> 1U;
  }

  std::string_view text() {
    claim(type_ == kBinary);
    return in_.take(in_.varint());
  }

  /// Calls visit(id, value) for each field of a struct.
  template <class Visit>
  void fields(Visit visit) {
    claim(type_ == kStruct);
    std::uint64_t id = 0;
    while (const unsigned header = in_.fixed<std::uint8_t>()) {
      id = header >> 4U != 0 ? id + (header >> 4U) : in_.varint() >> 1U;
      ThriftValue field(in_, header & 0xFU, depth_ + 1);
      visit(id, field);
      field.skip();
    }
  }

  /// Calls visit(value) for each item of a list.
  template <class Visit>
  void items(Visit visit) {
    claim(type_ == kList || type_ == kSet);
    const unsigned header = in_.fixed<std::uint8_t>();
    const unsigned type = header & 0xFU;
    for (std::uint64_t left = header >> 4U == 0xF ? in_.varint() : header >> 4U; left > 0; --left) {
      ThriftValue item(in_, type == kTrue || type == kFalse ? kByte : type, depth_ + 1);
      visit(item);
      item.skip();
    }
  }

 private:
  static constexpr unsigned kTrue = 1, kFalse = 2, kByte = 3, kShort = 4, kInt = 5, kLong = 6, kDouble = 7,
                            kBinary = 8, kList = 9, kSet = 10, kStruct = 12;
  static constexpr int kMaxDepth = 16;

  ThriftValue(ByteCursor& in, unsigned type, int depth) : in_(in), type_(type), depth_(depth) {
    if (depth > kMaxDepth) throw CorruptData("the metadata is nested too deeply");
  }

  void claim(bool right_type) {
    if (!right_type) throw CorruptData("a metadata field has the wrong type");
    read_ = true;
  }

  void skip() {
    if (read_) return;
    switch (type_) {
      case kTrue:
      case kFalse: break;
      case kByte: in_.take(1); break;
      case kShort:
      case kInt:
      case kLong: in_.varint(); break;
      case kDouble: in_.take(sizeof(double)); break;
      case kBinary: text(); break;
      case kStruct: fields([](std::uint64_t, ThriftValue&) {}); break;
      default: items([](ThriftValue&) {});
    }
  }

  ByteCursor& in_;
  unsigned type_;
  int depth_;
  bool read_ = false;
};

}  // namespace servefit
