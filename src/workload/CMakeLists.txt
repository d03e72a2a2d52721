find_package(simdjson REQUIRED)
servefit_layer(simdjson::simdjson)
