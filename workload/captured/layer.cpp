#include "workload/captured/layer.hpp"

#include <algorithm>
#include <vector>

#include "workload/captured/kernels.hpp"
#include "workload/captured/modules.hpp"
#include "workload/nn/linear.hpp"

namespace stepsim::workload {
namespace {

class LayerReplay {
 public:
  LayerReplay(Tape& tape, const CapturedModel& model, const captured::Layer& layer)
      : tape_(tape),
        layer_(layer),
        scope_(tape, model, layer),
        weights_(layer.storages),
        uses_(layer.storages) {
    for (const captured::Weight& weight : layer.weights) weights_[storage(weight.tensor)] = &weight;
    for (const captured::Shared& shared : layer.lent) uses_[storage(shared.tensor)] += 2;
    for (const captured::Operator& each : layer.operators) {
      if (!each.forward) continue;
      for (const int input : each.forward->inputs) ++uses_[storage(input)];
      if (&layer == &model.layers.back() && is_product(*each.forward)) last_product_ = &each;
    }
  }

  Tensor run(const Tensor& input, LentTensors& lent) {
    if (layer_.input && input.exists()) scope_.set(*layer_.input, input);
    for (const auto [place, number] : layer_.borrowed) {
      if (const auto found = lent.find(number); found != lent.end()) {
        const Shape shape = scope_.shape(scope_.recorded(place)).as(found->second.type);
        scope_.set(place, tape_.borrow(shape, found->second.requires_grad()));
      }
    }
    for (const captured::Operator& each : layer_.operators) run_operator(each);
    for (const captured::Weight& unused : layer_.weights) hold_weight(unused.tensor);

    for (const auto [place, number] : layer_.lent) {
      const Tensor tensor = scope_.whole(place);
      tape_.hold(tensor);
      tape_.lend(tensor);
      if (!lent[number].exists() || tensor.requires_grad()) lent[number] = tensor;
    }
    if (!layer_.output) return {};
    const Tensor output = scope_.whole(*layer_.output);
    return output.resized(output.elements(), 1);
  }

 private:
  [[nodiscard]] int storage(int place) const { return scope_.recorded(place).storage; }

  static bool is_product(const captured::Call& call) {
    return call.outputs.size() == 1 && ((call.name == "mm" && call.inputs.size() == 2) ||
                                        (call.name == "addmm" && call.inputs.size() == 3));
  }

  /// The weight that `place` is all of, if nothing else uses it.
  [[nodiscard]] const captured::Weight* sole_weight(int place) const {
    const captured::Weight* const weight = weights_[storage(place)];
    const bool sole = weight != nullptr && !weight->tied && uses_[storage(place)] == 1 &&
                      !scope_.is_written(place) && scope_.elements(place) > 0;
    const double viewed = scope_.shape(scope_.recorded(place)).elements();
    return sole && viewed == scope_.elements(weight->tensor) ? weight : nullptr;
  }

  /// An nn.Linear is the built-in one, which LoRA, quantization and fp8 can replace.
  bool run_linear(const captured::Operator& recorded, const captured::Call& call) {
    if (!is_product(call)) return false;
    const int matrix = call.inputs.back();
    const int rows = call.inputs[call.inputs.size() - 2];
    const captured::Weight* const weight = sole_weight(matrix);
    const captured::Weight* const bias = call.name == "mm" ? weight : sole_weight(call.inputs[0]);
    if (weight == nullptr || bias == nullptr || bias->trained != weight->trained ||
        scope_.elements(rows) == 0) {
      return false;
    }
    hold_weight(rows);
    if (&recorded == last_product_ && tape_.workload().width == 0)
      tape_.workload().width = scope_.size(matrix, -2);
    tape_.freeze(!weight->trained);
    const Linear module{.name = weight->module,
                        .width = scope_.size(matrix, -1),
                        .bias = bias != weight,
                        .exempt = &recorded == last_product_,
                        .cut = Cut::nowhere};
    const Tensor x = scope_.get(rows).resized(scope_.size(rows, -2), scope_.size(matrix, -2));
    scope_.set(call.outputs[0], linear(tape_, module, x));
    tape_.freeze(false);
    weights_[storage(weight->tensor)] = weights_[storage(bias->tensor)] = nullptr;
    segment_ = nullptr;
    ++modules_begun_;
    return true;
  }

  /// Where `place` views a weight that is not yet on the tape, puts it there.
  void hold_weight(int place) {
    const captured::Weight* const weight = weights_[storage(place)];
    if (weight == nullptr || scope_.is_written(place)) return;
    if (segment_ == nullptr || segment_->module != weight->module ||
        segment_->trained != weight->trained) {
      tape_.begin_module(weight->module);
      ++modules_begun_;
    }
    segment_ = weight;
    const double elements = scope_.elements(weight->tensor);
    tape_.freeze(!weight->trained);
    scope_.set(weight->tensor,
               weight->tied ? tape_.tied_weight(elements, 1) : tape_.weight(elements, 1));
    tape_.freeze(false);
    scope_.mark_weight(place);
  }

  void run_forward(const captured::Operator& recorded, const captured::Call& call) {
    for (const int input : call.inputs) hold_weight(input);
    const OperatorTraits traits = traits_of(call);
    if (tape_.recipe().autocast && traits.autocast != Autocast::leaves)
      scope_.begin_casts(call.inputs, traits.autocast == Autocast::up ? DType::fp32 : DType::half);
    if (!run_library_call(scope_, call, traits.work)) {
      tape_.count_model_flops(run_call(scope_, call));
      derive_recorded(scope_, recorded);
    }
    scope_.end_casts();
  }

  void run_operator(const captured::Operator& recorded) {
    tape_.set_loop({.turns = scope_.amount(recorded.count)});
    if (!recorded.forward) {
      for (const captured::Gradient& gradient : recorded.passes) hold_weight(gradient.of);
      derive_recorded(scope_, recorded);
    } else if (!run_linear(recorded, *recorded.forward)) {
      run_forward(recorded, *recorded.forward);
    }
    // The tape counts the layer's call, and that of each module with weights, by itself.
    const int counted = std::min(modules_begun_, recorded.module_calls);
    modules_begun_ -= counted;
    tape_.call_modules(recorded.module_calls - counted);
    tape_.set_loop({});
  }

  Tape& tape_;
  const captured::Layer& layer_;
  Scope scope_;
  std::vector<const captured::Weight*> weights_;  ///< By storage, as is `uses_`.
  std::vector<int> uses_;
  const captured::Operator* last_product_ = nullptr;  ///< Of the model: its output layer.
  const captured::Weight* segment_ = nullptr;
  int modules_begun_ = 1;
};

}  // namespace

Tensor replay_layer(Tape& tape, const CapturedModel& model, const captured::Layer& layer,
                    const Tensor& input, LentTensors& lent) {
  return LayerReplay(tape, model, layer).run(input, lent);
}

}  // namespace stepsim::workload
