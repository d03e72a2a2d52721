cmake_minimum_required(VERSION 3.16)
project(best_plan LANGUAGES CXX)

find_package(servefit 0.1 REQUIRED)
add_executable(best_plan best_plan.cpp)
target_link_libraries(best_plan PRIVATE servefit::servefit)
