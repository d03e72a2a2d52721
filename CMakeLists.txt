cmake_minimum_required(VERSION 3.22)
project(servefit VERSION 0.1.0 LANGUAGES CXX)

option(SERVEFIT_TESTS "Build the tests" ON)
option(SERVEFIT_PYTHON "Build the Python package, into build/python" OFF)
option(SERVEFIT_WERROR "Treat warnings as errors" OFF)
option(SERVEFIT_UNITY "Compile each folder as one unit: a quicker first build, slower rebuilds" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_UNITY_BUILD ${SERVEFIT_UNITY})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# Designated initialisers leave members at their defaults on purpose.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -fno-semantic-interposition)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict)  # false alarms inside std::string: GCC bug 105329
endif()
if(SERVEFIT_WERROR)
  add_compile_options(-Werror)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND SERVEFIT_UNITY)
    # These depend on what the optimiser inlines across a folder, and must not stop a user's build.
    add_compile_options(-Wno-maybe-uninitialized -Wno-error=array-bounds -Wno-error=stringop-overflow
      -Wno-error=stringop-overread -Wno-error=free-nonheap-object)
  endif()
endif()

if(SKBUILD)
  include(cmake/wheel_libraries.cmake)
endif()
include(cmake/layers.cmake)
include(cmake/embed.cmake)

add_library(servefit_lib STATIC)
add_library(servefit::servefit ALIAS servefit_lib)
set_target_properties(servefit_lib PROPERTIES OUTPUT_NAME servefit)
target_include_directories(servefit_lib PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
servefit_embed(servefit_lib ${PROJECT_SOURCE_DIR}/data)

find_package(fmt REQUIRED)
target_link_libraries(servefit_lib PUBLIC fmt::fmt)

# Each folder under src/ names its own third-party libraries in its CMakeLists.txt.
file(GLOB folders CONFIGURE_DEPENDS src/*/CMakeLists.txt)
foreach(list_file IN LISTS folders)
  get_filename_component(folder ${list_file} DIRECTORY)
  add_subdirectory(${folder})
endforeach()

if(SERVEFIT_PYTHON)
  add_subdirectory(python)
endif()
if(SERVEFIT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
add_subdirectory(bench)
