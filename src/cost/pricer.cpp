#include "cost/pricer.h"

#include <array>

#include "kernel/roofline.h"

namespace servefit {
namespace {

class RooflinePricer : public Pricer {
 public:
  explicit RooflinePricer(Device device) : device_(std::move(device)) {
    efficiency_.compute = device_.compute_efficiency.value_or(efficiency_.compute);
    efficiency_.memory = device_.memory_efficiency.value_or(efficiency_.memory);
  }
  Cost price(const Shape& shape) const override {
    return {modelled_time(device_, shape, efficiency_), Basis::roofline};
  }

 private:
  Device device_;
  Efficiency efficiency_;
};

}  // namespace

std::string_view name_of(Basis basis) {
  constexpr std::array<std::string_view, kBasisCount> names = {"measured", "fitted", "roofline"};
  return names.at(static_cast<std::size_t>(basis));
}

std::shared_ptr<const Pricer> make_pricer(const Device& device, const PricerOptions& /*options*/) {
  return std::make_shared<RooflinePricer>(device);
}

}  // namespace servefit
