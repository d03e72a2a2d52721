# Only SQLite's header is needed here: the library is loaded when the history is opened.
find_path(SQLITE_INCLUDE_DIR sqlite3.h REQUIRED)
servefit_layer(${CMAKE_DL_LIBS})
target_include_directories(layer_gate SYSTEM PRIVATE ${SQLITE_INCLUDE_DIR})
