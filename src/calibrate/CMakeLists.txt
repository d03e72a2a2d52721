find_package(Eigen3 REQUIRED NO_MODULE)
servefit_layer()
target_link_libraries(layer_calibrate PRIVATE Eigen3::Eigen)
