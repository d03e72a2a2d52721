servefit_layer()
