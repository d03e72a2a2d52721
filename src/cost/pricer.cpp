#include "cost/pricer.h"

#include <array>

#include "base/error.h"
#include "cost/bases.h"
#include "kernel/roofline.h"

namespace servefit {
namespace {

class RooflinePricer : public Pricer {
 public:
  explicit RooflinePricer(Device device) : device_(std::move(device)) {}
  Cost price(const Shape& shape) const override { return {plain_time(device_, shape), Basis::roofline}; }

 private:
  Device device_;
};

}  // namespace

std::string_view name_of(Basis basis) {
  constexpr std::array<std::string_view, kBasisCount> names = {"measured", "fitted", "roofline"};
  return names.at(static_cast<std::size_t>(basis));
}

Seconds plain_time(const Device& device, const Shape& shape) {
  constexpr Efficiency usual;
  return modelled_time(
      device, shape,
      {device.compute_efficiency.value_or(usual.compute), device.memory_efficiency.value_or(usual.memory)});
}

std::shared_ptr<const Pricer> make_pricer(const Device& device, const PricerOptions& options) {
  if (options.tables.empty() && (options.strict || options.basis == Basis::measured)) {
    throw InputError(
        "measured times need tables; add --tables DIR, and get some with `servefit tables fetch`");
  }
  if (options.basis == Basis::roofline && !options.curves.empty()) {
    throw InputError("--basis roofline uses no curves; drop it or --curves");
  }
  std::shared_ptr<const Pricer> pricer = options.basis == Basis::roofline
                                             ? std::make_shared<RooflinePricer>(device)
                                             : make_fitted_pricer(device, options);
  return options.tables.empty() ? pricer : make_measured_pricer(device, options, std::move(pricer));
}

}  // namespace servefit
