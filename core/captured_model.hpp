#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

/// What `stepsim.capture` records of an nn.Module: PyTorch's operators and the tensors that they
/// touch, with no costs. docs/capture.md describes the file.
namespace stepsim {
namespace captured {

/// A size at each of the two recorded batches. At other batches it is on the line through both.
using Amount = std::array<double, 2>;

/// `model` is the type that the weights had. The others stand for all types of their width.
enum class Type : char { model, fp32, fp16, int64, int32, boolean };

/// A view of a storage. Storages and gradients are numbered within their layer.
struct Tensor {
  std::vector<Amount> shape;
  std::vector<int> broadcast;  ///< Dimensions that repeat the same memory.
  Type type = Type::model;
  int storage = 0;
  std::optional<int> gradient;  ///< Tensors with the same number add to the same gradient.
  bool strided = false;
};

/// One call of an operator. Tensors are given by their place in the layer's list.
struct Call {
  std::string name;
  std::vector<int> inputs;
  std::vector<int> outputs;  ///< In place, where one has the storage of an input.
  bool pointwise = false;    ///< By PyTorch's own tag.
  std::map<std::string, Amount, std::less<>> arguments;
};

/// A tensor of forward, and the tensor of backward that is its gradient.
struct Gradient {
  int of = 0;
  int tensor = 0;
};

/// A call of forward, and what its autograd node runs. A view has only the second.
struct Operator {
  std::optional<Call> forward;
  Amount count{1, 1};  ///< Grows with the batch in a loop over its samples.
  int module_calls = 0;
  std::vector<Gradient> receives;
  std::vector<Call> backward;
  std::vector<Gradient> passes;
};

struct Weight {
  std::string module;  ///< Dotted, from its block or else from the model.
  int tensor = 0;
  bool trained = true;
  bool tied = false;  ///< An earlier layer owns it.
};

/// A tensor that crosses layers other than as an input or output, numbered within the model.
struct Shared {
  int tensor = 0;
  int number = 0;
};

struct Layer {
  std::string name;
  bool is_block = false;
  int repeat = 1;
  std::vector<Tensor> tensors;
  int storages = 0;
  int gradients = 0;
  std::vector<Weight> weights;
  std::optional<int> input;
  std::optional<int> output;
  std::vector<Shared> borrowed;
  std::vector<Shared> lent;
  std::vector<Operator> operators;
};

}  // namespace captured

struct CapturedModel {
  captured::Amount batches{};
  int seq_len = 0;  ///< Zero where the inputs did not show it; so too `image_size`.
  int image_size = 0;
  std::vector<captured::Tensor> inputs;
  std::vector<captured::Layer> layers;
  std::vector<std::string> notes;  ///< What the recording could not follow.
  std::string json;                ///< As it was read, for writing it into a scenario.
};

}  // namespace stepsim
