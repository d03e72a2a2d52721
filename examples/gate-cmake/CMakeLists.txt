cmake_minimum_required(VERSION 3.21)
project(checksum C)

add_library(checksum checksum.c)

add_executable(checksum_test test.c)
target_link_libraries(checksum_test PRIVATE checksum)

add_executable(checksum_bench bench.c)
target_link_libraries(checksum_bench PRIVATE checksum)

enable_testing()
add_test(NAME known_values COMMAND checksum_test)
