// What stepsim and the probes say to each other: a line each way for every piece of work.
//
//     probe=matmul variant=bf16 gpus=0,1 rows=8192 columns=8192 depth=8192 repeats=20
//     status=done times=0.00142,0.00147
//
// Tabs part the fields. A status other than `done` is `unsupported`, `wrong` or `failed`, and comes
// with a `reason`. The nodes of a cluster speak the same way.
#pragma once

#include <algorithm>
#include <map>
#include <sstream>
#include <string>
#include <vector>

namespace stepsim::probes {

/// The probes say it first. It changes whenever the meaning of a field does.
inline constexpr const char* protocol_version = "1";

class Message {
 public:
  Message() = default;
  explicit Message(const std::string& line) {
    std::istringstream stream(line);
    for (std::string field; std::getline(stream, field, '\t');) {
      const std::size_t sign = field.find('=');
      if (sign != std::string::npos) fields_[field.substr(0, sign)] = field.substr(sign + 1);
    }
  }

  /// With its line feed.
  [[nodiscard]] std::string line() const {
    std::string all;
    for (const auto& [key, value] : fields_) all.append(key).append("=").append(value) += '\t';
    return all + '\n';
  }

  /// Empty where there is no such field.
  [[nodiscard]] std::string text(const std::string& key) const {
    const auto found = fields_.find(key);
    return found == fields_.end() ? "" : found->second;
  }

  template <class Number = double>
  [[nodiscard]] std::vector<Number> numbers(const std::string& key) const {
    std::istringstream stream(text(key));
    std::vector<Number> all;
    for (Number value{}; stream >> value; stream.ignore()) all.push_back(value);
    return all;
  }

  /// Zero where there is no such field.
  template <class Number = double>
  [[nodiscard]] Number number(const std::string& key) const {
    const std::vector<Number> all = numbers<Number>(key);
    return all.empty() ? Number{} : all.front();
  }

  Message& set(const std::string& key, std::string value) {
    std::replace(value.begin(), value.end(), '\t', ' ');
    std::replace(value.begin(), value.end(), '\n', ' ');
    fields_[key] = std::move(value);
    return *this;
  }

  template <class Number>
  Message& set(const std::string& key, const std::vector<Number>& values) {
    std::ostringstream stream;
    stream.precision(15);
    const char* between = "";
    for (const Number value : values) {
      stream << between << value;
      between = ",";
    }
    return set(key, stream.str());
  }

  Message& set(const std::string& key, double value) { return set(key, std::vector{value}); }

  /// Takes the fields of `other` that are not here yet.
  Message& add(const Message& other) {
    fields_.insert(other.fields_.begin(), other.fields_.end());
    return *this;
  }

  Message& erase(const std::string& key) {
    fields_.erase(key);
    return *this;
  }

 private:
  std::map<std::string, std::string> fields_;
};

inline Message done() { return Message().set("status", "done"); }

inline Message refusal(const std::string& status, const std::string& reason) {
  return Message().set("status", status).set("reason", reason);
}

}  // namespace stepsim::probes
