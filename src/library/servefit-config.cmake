include("${CMAKE_CURRENT_LIST_DIR}/servefit-targets.cmake")
