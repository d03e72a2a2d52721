# Each *_bench.cpp is a program. The target `benchmarks` builds them all; the default build builds none.
add_custom_target(benchmarks)
file(GLOB bench_sources CONFIGURE_DEPENDS *_bench.cpp)
foreach(source IN LISTS bench_sources)
  get_filename_component(program ${source} NAME_WE)
  add_executable(${program} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${program} PRIVATE servefit::servefit)
  target_compile_definitions(${program} PRIVATE
    SERVEFIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}" SERVEFIT_PROGRAM="${PROJECT_BINARY_DIR}/servefit")
  add_dependencies(benchmarks ${program})
endforeach()

# qualify_bench runs on the tests' simulated server.
if(NOT TARGET qualify_stand_in)
  add_subdirectory(../tests/qualify/stand_in stand_in EXCLUDE_FROM_ALL)
endif()
add_dependencies(qualify_bench qualify_stand_in)
target_compile_definitions(qualify_bench PRIVATE SERVEFIT_STAND_IN="$<TARGET_FILE:qualify_stand_in>")

if(TARGET servefit_cuda)
  add_executable(gpu_targets EXCLUDE_FROM_ALL gpu_targets.cpp)
  target_include_directories(gpu_targets SYSTEM PRIVATE ${CUBLAS_INCLUDE_DIR})
  target_link_libraries(gpu_targets PRIVATE servefit::servefit ${CUDART_LIBRARY} pthread rt ${CMAKE_DL_LIBS})
endif()
