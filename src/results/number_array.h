#pragma once

#include <cstddef>
#include <vector>

#include "base/files.h"

namespace servefit {

struct NumberArray {
  std::vector<std::size_t> shape;
  std::vector<double> values;  ///< the last index runs fastest
};

/// Reads NumPy's .npy (little-endian floats and integers, in C order), nested JSON lists, or text with a row
/// on each line and blanks, commas or semicolons between values. NaN and infinities are kept, but in JSON all
/// are NaN. Throws InputError.
NumberArray read_number_array(const fs::path& file);

}  // namespace servefit
