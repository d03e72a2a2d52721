# servefit_embed(target folder): compiles every file under the folder into the target, for base/builtin.h.
function(servefit_embed target folder)
  file(GLOB_RECURSE names CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/*)
  list(FILTER names EXCLUDE REGEX "\\.md$")
  set(blobs "")
  set(rows "")
  set(paths "")
  set(i 0)
  foreach(name IN LISTS names)
    string(APPEND blobs
      "asm(R\"(.pushsection .rodata\nservefit_b${i}: .incbin \"${folder}/${name}\"\nservefit_e${i}:\n.popsection)\");\n"
      "extern \"C\" [[gnu::visibility(\"hidden\")]] const char servefit_b${i}[], servefit_e${i}[];\n")
    string(APPEND rows "    {\"${name}\", {servefit_b${i}, servefit_e${i}}},\n")
    list(APPEND paths ${folder}/${name})
    math(EXPR i "${i} + 1")
  endforeach()
  set(source ${PROJECT_BINARY_DIR}/builtin_data.cpp)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
#include "base/builtin.h"
@blobs@
const std::vector<servefit::BuiltinFile>& servefit::builtin_files() {
  static const std::vector<BuiltinFile> files = {
@rows@  };
  return files;
}
]])
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS "${paths}" SKIP_UNITY_BUILD_INCLUSION ON)
  target_sources(${target} PRIVATE ${source})
endfunction()
