# Snappy's own CMake config holds an absolute path, which fails in a local prefix.
find_library(SNAPPY_LIBRARY snappy REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)
find_path(SNAPPY_INCLUDE_DIR snappy-c.h REQUIRED)
find_path(ZSTD_INCLUDE_DIR zstd.h REQUIRED)
servefit_layer(${SNAPPY_LIBRARY} ${ZSTD_LIBRARY} ${CMAKE_DL_LIBS})
target_include_directories(layer_tables SYSTEM PRIVATE ${SNAPPY_INCLUDE_DIR} ${ZSTD_INCLUDE_DIR})

# Only the headers of libzip and libcrypto: archive.cpp loads the libraries when it needs them.
find_path(ZIP_INCLUDE_DIR zip.h REQUIRED)
find_path(OPENSSL_INCLUDE_DIR openssl/evp.h REQUIRED)
target_include_directories(layer_tables SYSTEM PRIVATE ${ZIP_INCLUDE_DIR} ${OPENSSL_INCLUDE_DIR})
