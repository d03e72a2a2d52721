#pragma once

#include <stdexcept>

namespace servefit {

/// A failure to show to the user. The message names the place, the cause and the fix.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Bad usage, an invalid layout, or an unreadable file. Exit status 2.
struct InputError : Error {
  using Error::Error;
};

/// The request was sound but could not be carried out, such as a failed download. Exit status 3.
struct Unavailable : Error {
  using Error::Error;
};

}  // namespace servefit
