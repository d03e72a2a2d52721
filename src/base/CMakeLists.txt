find_package(nlohmann_json REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(TBB REQUIRED)
# The target gained its namespace in yaml-cpp 0.8.
if(TARGET yaml-cpp::yaml-cpp)
  servefit_layer(nlohmann_json::nlohmann_json TBB::tbb yaml-cpp::yaml-cpp)
else()
  servefit_layer(nlohmann_json::nlohmann_json TBB::tbb yaml-cpp)
endif()
