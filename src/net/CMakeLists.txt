# Only libcurl's header is needed here: the library is loaded when a download starts.
find_path(CURL_INCLUDE_DIR curl/curl.h REQUIRED)
servefit_layer(${CMAKE_DL_LIBS})
target_include_directories(layer_net SYSTEM PRIVATE ${CURL_INCLUDE_DIR})
