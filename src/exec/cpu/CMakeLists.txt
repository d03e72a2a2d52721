# Debian's CMake package for oneDNN demands OpenCL's development files.
find_library(DNNL_LIBRARY dnnl)
find_path(DNNL_INCLUDE_DIR dnnl.h)
find_package(OpenMP COMPONENTS CXX QUIET)
if(NOT DNNL_LIBRARY OR NOT DNNL_INCLUDE_DIR OR NOT OpenMP_CXX_FOUND)
  message(STATUS "No CPU back end: it needs oneDNN (libdnnl-dev) and OpenMP")
  return()
endif()

servefit_module(cpu attention.cpp chain.cpp gemm.cpp module.cpp moe.cpp passes.cpp)
target_include_directories(servefit_cpu SYSTEM PRIVATE ${DNNL_INCLUDE_DIR})
target_link_libraries(servefit_cpu PRIVATE ${DNNL_LIBRARY} OpenMP::OpenMP_CXX)
target_compile_options(servefit_cpu PRIVATE -O3 -fno-trapping-math -fno-math-errno -fno-strict-aliasing -Wno-psabi)
