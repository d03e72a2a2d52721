#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "model/model.h"
#include "serving/engine.h"
#include "serving/step.h"

namespace servefit {

/// A model on one kind of device under one engine: all that is fixed before a layout is chosen.
class Platform {
 public:
  struct Parts {
    std::shared_ptr<const Model> model;
    Device device;
    Engine engine = Engine::vllm;
    std::shared_ptr<const Pricer> pricer;
    Speculation speculation;
    Images images;
    Tuning tuning;
  };

  explicit Platform(Parts parts);

  const Model& model() const { return *parts_.model; }
  const ModelTraits& traits() const { return traits_; }
  const Device& device() const { return parts_.device; }
  Engine engine() const { return parts_.engine; }
  const Pricer& pricer() const { return *parts_.pricer; }
  Speculation speculation() const { return parts_.speculation; }
  Images images() const { return parts_.images; }
  /// Prompt tokens that a request's images add.
  int image_tokens() const { return image_tokens_; }

  /// Why the model, or the device's links, rule this layout out; nothing if it is valid.
  std::optional<std::string> fault(const Layout& layout) const;

  /// Built once for each layout. Throws InputError if the layout has a fault. Safe from many threads.
  std::shared_ptr<const StepModel> step_model(const Layout& layout) const;

 private:
  Parts parts_;
  ModelTraits traits_;
  int image_tokens_ = 0;
  std::shared_ptr<Sampler> sampler_;
  mutable std::mutex guard_;
  mutable std::map<std::array<int, 5>, std::shared_ptr<const StepModel>> built_;
};

}  // namespace servefit
