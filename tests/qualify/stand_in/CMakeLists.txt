# One library stands in for NVML, the CUDA back end and the clock; one program for ipmitool, dcgmi and nvidia-smi.
add_library(qualify_world OBJECT world.cpp)
add_library(qualify_stand_in MODULE clock.cpp cuda.cpp nvml.cpp)
add_executable(qualify_tool tool.cpp)
foreach(target qualify_world qualify_stand_in qualify_tool)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
  target_compile_options(${target} PRIVATE -O1)
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endforeach()
target_link_libraries(qualify_stand_in PRIVATE qualify_world)
target_link_libraries(qualify_tool PRIVATE qualify_world)
add_dependencies(qualify_stand_in qualify_tool)
# The real NVML is C, where a handle's type is no part of a function's.
target_compile_options(qualify_stand_in PRIVATE $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
