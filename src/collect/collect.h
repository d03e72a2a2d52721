// Measures kernels through the executor into a folder of tables.
#pragma once

#include <optional>

#include "base/files.h"
#include "base/progress.h"
#include "exec/module.h"
#include "model/model.h"

namespace servefit {

struct CollectRequest {
  std::string backend = "cuda";
  std::vector<Model> models;  ///< none for the default grid
  fs::path out;
  std::string name;  ///< of the device; empty to make one from what it calls itself
  int gpus = 1;      ///< of the largest worker
  bool quick = false;
  std::optional<Seconds> budget;
};

struct Collection {
  struct Table {
    std::string name;
    int rows = 0;
    int fresh = 0;  ///< measured by this run
    int throttled = 0;
    double noise = 0;  ///< the median row's
  };
  /// Kernels that have no rows, or lack some.
  struct Gap {
    std::string kernel;
    std::string reason;
  };
  exec::DeviceInfo device;
  std::string name;
  fs::path folder;
  fs::path device_file;
  std::vector<Table> tables;
  std::vector<Gap> gaps;
  int remaining = 0;  ///< rows that the budget left no time for
  Seconds elapsed;
};

/// Rows that the folder holds already are kept. Throws Unavailable if the device fails.
Collection collect(const CollectRequest& request, const Progress& progress);

}  // namespace servefit
