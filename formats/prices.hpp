#pragma once

#include "core/prices.hpp"
#include "formats/field.hpp"
#include "formats/scenario_document.hpp"

namespace stepsim::formats {

/// An amount of money as people type it: 120, $120, "1,200.50", "0,30 EUR", 1.2k, $0.40/h. The
/// currency is dropped. "/h" and "/kWh" must suit the field's key.
[[nodiscard]] double read_price(const Field& field);

/// The section `prices`. What it leaves out is taken from `plan.price_per_gpu_hour` and
/// `plan.price_per_kwh`.
[[nodiscard]] Prices read_prices(const ScenarioDocument& document);

}  // namespace stepsim::formats
