servefit_layer(${CMAKE_DL_LIBS})
