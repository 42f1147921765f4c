#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "core/captured_model.hpp"
#include "workload/tape/tape.hpp"

namespace stepsim::workload {

/// `amount` at a batch of `batch`.
[[nodiscard]] double at_batch(const CapturedModel& model, const captured::Amount& amount,
                              double batch);

[[nodiscard]] inline bool is_float(captured::Type type) { return type <= captured::Type::fp16; }

/// A recorded layer's tensors as they are on the tape: at the recipe's batch, and in the types
/// that follow from its precision. Each is named by its place in the layer's list.
class Scope {
 public:
  Scope(Tape& tape, const CapturedModel& model, const captured::Layer& layer);

  [[nodiscard]] Tape& tape() const { return tape_; }
  [[nodiscard]] const captured::Tensor& recorded(int place) const { return layer_.tensors[place]; }
  [[nodiscard]] double amount(const captured::Amount& sizes) const;
  [[nodiscard]] double argument(const captured::Call& call, std::string_view name,
                                double absent) const;

  /// Counted from the last where negative. One where there is no such dimension.
  [[nodiscard]] double size(int place, int dimension) const;
  /// Broadcast dimensions included.
  [[nodiscard]] double elements(int place) const;
  /// The memory that it views, in its recorded type.
  [[nodiscard]] Shape shape(const captured::Tensor& tensor) const;
  /// The same for an output of `call`. One that had its inputs' type still has theirs.
  [[nodiscard]] Shape result(const captured::Call& call, int place, bool of_first_input);

  /// What nothing has written is a constant: the batch, or a buffer.
  [[nodiscard]] Tensor get(int place);
  /// The whole of its storage.
  [[nodiscard]] Tensor whole(int place);
  [[nodiscard]] bool is_written(int place) const;
  void set_storage(int place, const Tensor& tensor);
  void set_gradient(int place, const Tensor& tensor);
  void set(int place, const Tensor& tensor);

  /// Casts what is floating-point of `places`, until `end_casts`. Weights are cast once a layer.
  void begin_casts(std::span<const int> places, DType type);
  void end_casts();
  void mark_weight(int place) { is_weight_[recorded(place).storage] = true; }

 private:
  struct Replaced {
    int place;
    Tensor storage;
    int gradient;
  };

  Tape& tape_;
  const CapturedModel& model_;
  const captured::Layer& layer_;
  std::vector<Tensor> storages_;
  std::vector<int> gradients_;
  std::vector<bool> is_weight_;
  std::vector<Tensor> weight_casts_;
  std::vector<Replaced> replaced_;
};

}  // namespace stepsim::workload
