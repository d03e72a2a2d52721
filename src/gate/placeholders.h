// {name} in an argument, a path or a variable's value. {{name}} stands for the text {name}.
#pragma once

#include "base/process.h"

namespace servefit::gate {

bool is_identifier(std::string_view name);

/// Values are put in as they are, and never read again. Throws InputError for a name that `values` lacks.
/// With `inherit`, ${NAME} is replaced too, from this process's environment.
std::string fill_in(std::string_view text, const Variables& values, bool inherit = false);

/// The variable that carries a placeholder's value to a script: GATE_PREFIX for {prefix}.
std::string variable_for(std::string_view placeholder);

/// Letters, digits and `._=-` only, never starting with a dot or a dash, and short enough for a file's name.
/// Different texts stay different.
std::string path_safe(std::string_view text);

}  // namespace servefit::gate
