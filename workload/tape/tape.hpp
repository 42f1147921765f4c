#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "workload/recipe.hpp"
#include "workload/tape/lora_targets.hpp"
#include "workload/tape/recording.hpp"
#include "workload/tape/tensor.hpp"
#include "workload/workload.hpp"

namespace stepsim::workload {

using Tensors = std::initializer_list<Tensor>;

/// The same kernels over and over on tensors of one shape: experts, or chunks of the head.
struct Loop {
  double turns = 1;
  double weights = 1;  ///< Sets of weights, used or not.
  bool of_experts = false;
  bool grouped = false;    ///< One kernel does all the turns.
  bool saves_each = true;  ///< False where a turn's gradient is taken before the next turn.
};

/// A buffer, and what it became on its way into Linears that tensor parallelism cuts.
struct Opening {
  int source = none;
  Tensor result;
};

/// Autograd on shapes alone. Operators (workload/nn) record their kernels here, forward and
/// backward, and each finished layer joins the Workload.
class Tape {
 public:
  explicit Tape(const Recipe& recipe);

  [[nodiscard]] const Recipe& recipe() const { return recipe_; }
  [[nodiscard]] const Fusion& fusion() const { return fusion_; }
  [[nodiscard]] LayerRole role() const { return layer_.role; }
  [[nodiscard]] Workload& workload() { return workload_; }
  [[nodiscard]] LoraTargets& lora_targets() { return lora_targets_; }
  [[nodiscard]] Opening& latest_opening() { return opening_; }

  /// The GPUs that split this layer's heads and features. Only blocks are split so.
  [[nodiscard]] double parts() const {
    return role() == LayerRole::block ? recipe_.split.tensor : 1;
  }

  // Layers. `forward` maps the layer's input to its output.

  template <class Forward>
  Tensor layer(std::string_view name, LayerRole role, const Tensor& input, Forward forward) {
    const Tensor output = forward(begin_layer(name, role, input));
    end_layer(output, 1, false);
    return output;
  }

  /// Traces once for each run of blocks that are alike in their input and in being checkpointed.
  template <class Forward>
  Tensor blocks(std::string_view name, int count, Tensor x, Forward forward) {
    while (count > 0) {
      auto [alike, checkpointed] = take_alike(count);
      for (count -= alike; alike > 0;) {
        const Tensor output = forward(begin_layer(name, LayerRole::block, x));
        const bool steady =
            Shape{output} == Shape{x} && output.requires_grad() == x.requires_grad();
        const int repeat = steady ? alike : 1;
        end_layer(output, repeat, checkpointed);
        alike -= repeat;
        x = output;
      }
    }
    return x;
  }

  // Modules and their weights.

  void begin_module(std::string_view name);
  /// Counts calls of modules that hold no weight.
  void call_modules(int count);
  Tensor weight(double rows, double width);
  Tensor quantized_weight(double rows, double width, double bytes_each);
  Tensor adapter_weight(double rows, double width);
  /// A weight that another module owns.
  Tensor tied_weight(double rows, double width);
  /// The latest kernel adds its result to an fp32 sum, in place of writing it.
  void accumulate_result();
  /// While set, weights are not trained and get no adapters.
  void freeze(bool frozen) { frozen_ = frozen; }
  [[nodiscard]] bool frozen() const { return frozen_; }
  /// While set, layers hold their weights but don't run: a vision tower in a batch without images.
  void set_idle(bool idle) { idle_ = idle; }
  /// Adds to the model's own FLOPs, which the recipe doesn't change.
  void count_model_flops(double flops) { layer_flops_ += flops * loop_.turns; }

  // Tensors that no kernel of this layer makes.

  /// The batch, a mask, a table of angles.
  Tensor constant(const Shape& shape);
  /// Another layer's tensor. Its gradient is added to what later layers have left.
  Tensor borrow(const Shape& shape, bool requires_grad);
  /// Later layers use `tensor` too, and leave a gradient for it.
  void lend(const Tensor& tensor);
  /// The same tensor, with a gradient of its own.
  Tensor requiring_grad(Tensor tensor);
  /// Stays in memory until the layer's backward.
  void hold(const Tensor& tensor) { recording_.buffers[tensor.buffer].held = true; }
  /// Notes that `result` is a cast of `source`, for autocast's cache and for `earlier_cast`.
  void remember_cast(const Tensor& source, const Tensor& result);
  /// A compiler casts a tensor once however many products read it.
  [[nodiscard]] Tensor earlier_cast(const Tensor& source, DType type) const;

  // Kernels. Each returns what it writes.

  Tensor run(const Operator& kernel, Tensors reads, const Shape& result);
  Tensor pointwise(std::string_view name, Tensors reads, const Shape& result);
  Tensor strided(std::string_view name, Tensors reads, const Shape& result);
  Tensor reduce(std::string_view name, Tensors reads, const Shape& result);

  // More about the latest kernel.

  void also_reads(const Tensor& tensor);
  Tensor also_writes(const Shape& result);
  /// Memory that it allocates but hardly touches.
  void also_allocates(const Shape& scratch);
  void in_place() { recording_.steps.back().in_place = true; }
  void launched_by_library() { recording_.steps.back().kernel.dispatched = false; }
  void host_waits() { recording_.steps.back().kernel.waits_for_gpu = true; }

  void set_loop(const Loop& loop) { loop_ = loop; }
  void set_attention_core(bool inside) { in_attention_core_ = inside; }

  // Derivatives.

  /// Where any of `inputs` requires a gradient, so does `result`, and the kernels that
  /// `rule(gradient of result)` runs are its backward. What they read is thereby saved.
  template <class Rule>
  Tensor derive(Tensor result, Tensors inputs, Rule rule) {
    result.gradient = none;
    if (std::ranges::none_of(inputs, &Tensor::requires_grad)) return result;
    result = begin_node(result);
    rule(gradient_of(result));
    end_node();
    return result;
  }

  [[nodiscard]] static Tensor gradient_of(const Tensor& tensor) {
    return {Shape{tensor}, tensor.gradient};
  }

  /// Within a rule: gives `input` its gradient, summed and cast to fit, if it requires one.
  void pass_back(const Tensor& input, Tensor gradient);

 private:
  Tensor begin_layer(std::string_view name, LayerRole role, const Tensor& input);
  void end_layer(const Tensor& output, int repeat, bool checkpointed);
  void schedule(bool checkpointed);
  /// How many of the next `count` blocks are alike in being checkpointed, and whether they are.
  std::pair<int, bool> take_alike(int count);
  Tensor begin_node(const Tensor& result);
  void end_node();
  int add_buffer(const Buffer& buffer);
  Step& add_step(const Operator& kernel, Tensors reads);
  Tensor leaf(const Shape& shape, bool trainable);
  Tensor parameter(const Shape& shape, double bytes_each, bool trainable);
  [[nodiscard]] bool trains_weights() const;
  [[nodiscard]] double group() const { return loop_.grouped ? loop_.turns : 1; }

  const Recipe& recipe_;
  Fusion fusion_;  ///< The recipe's, with all that compiling implies.
  LoraTargets lora_targets_;
  Workload workload_;
  int blocks_so_far_ = 0;
  int checkpointed_so_far_ = 0;
  bool frozen_ = false;
  bool idle_ = false;

  Layer layer_;
  Recording recording_;
  double layer_parameters_ = 0;
  double layer_flops_ = 0;
  Loop loop_;
  int node_ = none;
  bool in_attention_core_ = false;
  bool tokens_are_split_ = false;
  Opening opening_;
  Tensor cast_source_;
  Tensor cast_result_;
};

}  // namespace stepsim::workload
