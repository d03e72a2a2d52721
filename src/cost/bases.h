// One pricer for each basis. make_pricer chains them.
#pragma once

#include "cost/curve_choice.h"
#include "tables/database.h"

namespace servefit {

/// The device's data sheet, at the efficiencies that it states or at the usual ones.
Seconds plain_time(const Device& device, const Shape& shape);

Seconds curve_time(const Device& device, const CurveChoice& choice, const Shape& shape);

std::shared_ptr<const Pricer> make_fitted_pricer(const Device& device, const PricerOptions& options);

/// Shapes that the tables lack go to `next`, or with `options.strict` are refused with an InputError.
std::shared_ptr<const Pricer> make_measured_pricer(const Device& device, const PricerOptions& options,
                                                   std::shared_ptr<const Pricer> next);

}  // namespace servefit
