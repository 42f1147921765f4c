#include "core/parameters.hpp"

namespace stepsim {
namespace {

constexpr std::size_t first_link = compute_constants.size();

auto& value_at(auto& parameters, std::size_t index) {
  return index < first_link ? parameters.compute.*compute_constants[index].value
                            : parameters.links.*link_constants[index - first_link].value;
}

}  // namespace

std::string_view Parameters::name(std::size_t index) {
  return index < first_link ? compute_constants[index].name
                            : link_constants[index - first_link].name;
}

double& Parameters::operator[](std::size_t index) { return value_at(*this, index); }
double Parameters::operator[](std::size_t index) const { return value_at(*this, index); }

}  // namespace stepsim
