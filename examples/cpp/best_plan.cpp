// Prints the best use of 16 GPUs for the model that the first argument names.
#include <servefit/servefit.h>

#include <cstdio>

int main(int argc, char** argv) {
  try {
    const servefit::Result plan = servefit::run("plan", {{"model", argc > 1 ? argv[1] : "Qwen3-32B"},
                                                         {"device", {"h100_sxm", "h200_sxm"}},
                                                         {"gpus", 16},
                                                         {"isl", 4000},
                                                         {"osl", 500},
                                                         {"tpot", "30ms"}});
    if (plan.status() != 0) {
      std::puts(plan.to_text().c_str());
      return plan.status();
    }
    std::printf("%s: %.9g requests/s\n", plan.text("best.mode")->c_str(),
                *plan.number("best.requests_per_s"));
  } catch (const servefit::Failure& failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return failure.status();
  }
}
