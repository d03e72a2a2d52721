# The installed package: the program, and a shared library that exports only include/servefit/servefit.h.
if(SKBUILD)
  return()
endif()
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

add_library(servefit_shared SHARED servefit.cpp)
target_link_libraries(servefit_shared PRIVATE servefit_lib)
target_link_options(servefit_shared PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_compile_definitions(servefit_shared PRIVATE SERVEFIT_VERSION="${PROJECT_VERSION}")
target_compile_features(servefit_shared INTERFACE cxx_std_17)
target_include_directories(servefit_shared PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(servefit_shared PROPERTIES OUTPUT_NAME servefit EXPORT_NAME servefit
  VERSION ${PROJECT_VERSION} SOVERSION 1 INSTALL_RPATH_USE_LINK_PATH ON)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/servefit)
write_basic_package_version_file(servefit-config-version.cmake COMPATIBILITY SameMajorVersion)
install(TARGETS servefit_shared EXPORT servefit)
install(TARGETS servefit)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/servefit TYPE INCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC)
install(EXPORT servefit NAMESPACE servefit:: FILE servefit-targets.cmake DESTINATION ${package_folder})
install(FILES servefit-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/servefit-config-version.cmake
  DESTINATION ${package_folder})
