# The static pugixml, where there is one, spares every start of the program a library to load.
find_library(PUGIXML_LIBRARY NAMES libpugixml.a pugixml REQUIRED)
find_path(PUGIXML_INCLUDE_DIR pugixml.hpp REQUIRED)
servefit_layer(${PUGIXML_LIBRARY} ${CMAKE_DL_LIBS})
target_include_directories(layer_qualify SYSTEM PRIVATE ${PUGIXML_INCLUDE_DIR})
