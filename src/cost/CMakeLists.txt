find_package(Eigen3 REQUIRED NO_MODULE)
servefit_layer()
get_target_property(eigen_headers Eigen3::Eigen INTERFACE_INCLUDE_DIRECTORIES)
target_include_directories(layer_cost SYSTEM PRIVATE ${eigen_headers})
