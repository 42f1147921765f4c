#include "workload/captured/operators.hpp"

#include <array>
#include <map>
#include <string>

#include "core/words.hpp"

namespace stepsim::workload {
namespace {

struct OperatorRow {
  OperatorTraits traits;
  std::string_view names;
};

/// Names are the dispatcher's. What PyTorch tags as pointwise is here only if autocast casts it.
constexpr auto operator_rows = std::to_array<OperatorRow>({
    {{Work::product, Autocast::down}, "mm bmm mv dot vdot _grouped_mm"},
    {{Work::product_to, Autocast::down}, "addmm baddbmm addbmm addmv"},
    {{Work::convolution, Autocast::down}, "convolution"},
    {{Work::attention, Autocast::down}, "scaled_dot_product_attention"},
    {{Work::recurrent, Autocast::down}, "lstm gru rnn_tanh rnn_relu"},
    {{Work::dropout}, "dropout"},
    {{Work::fused, Autocast::up}, "rms_norm"},
    {{Work::cast}, "_to_copy"},
    {{Work::allocation}, "empty empty_like empty_strided new_empty new_empty_strided"},
    {{Work::fill},
     "zeros zeros_like new_zeros ones ones_like new_ones full full_like new_full fill zero arange "
     "linspace logspace eye scalar_tensor rand rand_like randn randn_like randint randint_like "
     "randperm uniform normal bernoulli exponential random"},
    {{Work::pointwise, Autocast::up},
     "acos asin cosh erfinv exp expm1 log log10 log2 log1p reciprocal rsqrt sinh tan pow softplus"},
    {{Work::pointwise, Autocast::down}, "_prelu_kernel"},
    {{Work::pointwise},
     "clone copy gelu gelu_backward silu_backward mish_backward elu_backward leaky_relu "
     "leaky_relu_backward hardtanh hardtanh_backward hardswish hardswish_backward hardsigmoid "
     "hardsigmoid_backward softplus_backward _prelu_kernel_backward log_sigmoid_forward "
     "log_sigmoid_backward threshold threshold_backward native_dropout native_dropout_backward "
     "mse_loss_backward smooth_l1_loss_backward huber_loss_backward binary_cross_entropy_backward "
     "masked_fill where rsub floor_divide complex polar __and__ __or__ __xor__ __iand__ __ior__"},
    {{Work::strided},
     "cat stack repeat roll flip tril triu constant_pad_nd glu glu_backward pixel_shuffle "
     "pixel_unshuffle channel_shuffle im2col col2im unfold_backward scatter scatter_add "
     "scatter_reduce index_add index_copy index_fill masked_scatter slice_scatter select_scatter "
     "diag_embed bucketize searchsorted isin grid_sampler_2d grid_sampler_2d_backward "
     "grid_sampler_3d grid_sampler_3d_backward upsample_nearest1d_backward "
     "upsample_nearest2d_backward upsample_nearest3d_backward _upsample_nearest_exact2d_backward "
     "upsample_linear1d_backward upsample_bilinear2d_backward upsample_bicubic2d_backward "
     "upsample_trilinear3d_backward reflection_pad1d reflection_pad2d reflection_pad3d "
     "replication_pad1d replication_pad2d replication_pad3d"},
    {{Work::strided, Autocast::up},
     "upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact2d "
     "upsample_linear1d upsample_bilinear2d upsample_bicubic2d upsample_trilinear3d"},
    {{Work::reduction},
     "mean max min amax amin aminmax argmax argmin all any var std var_mean std_mean topk sort "
     "histc count_nonzero max_pool2d_with_indices max_pool3d_with_indices avg_pool2d avg_pool3d "
     "_adaptive_avg_pool2d _adaptive_avg_pool3d adaptive_max_pool2d adaptive_max_pool3d "
     "_log_softmax_backward_data binary_cross_entropy _weight_norm_interface "
     "_weight_norm_interface_backward"},
    {{Work::reduction, Autocast::up},
     "sum prod cumsum cumprod logsumexp _softmax _safe_softmax _log_softmax native_layer_norm "
     "native_group_norm linalg_vector_norm mse_loss smooth_l1_loss huber_loss "
     "binary_cross_entropy_with_logits"},
    {{.work = Work::batch_norm, .keeps_type = true},
     "native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_no_training "
     "_batch_norm_with_update _batch_norm_no_update native_batch_norm_backward "
     "batch_norm_backward"},
    {{Work::gather}, "embedding index index_select gather take"},
    {{.work = Work::scatter, .keeps_type = true}, "index_put _index_put_impl"},
    {{Work::bag}, "_embedding_bag _embedding_bag_forward_only"},
    {{Work::table_backward},
     "embedding_dense_backward _embedding_bag_backward _embedding_bag_dense_backward"},
    {{Work::softmax_backward}, "_softmax_backward_data"},
    {{Work::norm_backward}, "native_layer_norm_backward native_group_norm_backward"},
    {{Work::shape_backward},
     "max_pool2d_with_indices_backward max_pool3d_with_indices_backward avg_pool2d_backward "
     "avg_pool3d_backward _adaptive_avg_pool2d_backward _adaptive_avg_pool3d_backward "
     "adaptive_max_pool2d_backward adaptive_max_pool3d_backward reflection_pad1d_backward "
     "reflection_pad2d_backward reflection_pad3d_backward replication_pad1d_backward "
     "replication_pad2d_backward replication_pad3d_backward"},
    {{Work::pick, Autocast::up}, "nll_loss_forward nll_loss2d_forward"},
    {{Work::loss_backward}, "nll_loss_backward nll_loss2d_backward"},
    {{Work::slice_backward}, "slice_backward select_backward diagonal_backward"},
    {{.work = Work::reduction, .waits = true},
     "_local_scalar_dense nonzero masked_select equal bincount _unique2 unique_dim "
     "unique_consecutive repeat_interleave"},
});

using OperatorTable = std::map<std::string, OperatorTraits, std::less<>>;

OperatorTable operator_table() {
  OperatorTable table;
  for (const OperatorRow& row : operator_rows) {
    for (std::string& name : stepsim::split(row.names, " "))
      table.emplace(std::move(name), row.traits);
  }
  return table;
}

}  // namespace

OperatorTraits traits_of(const captured::Call& call) {
  static const OperatorTable table = operator_table();
  if (call.arguments.contains("flops")) return {Work::fused};
  std::string_view name = call.name;
  const bool in_place = name.ends_with('_') && !name.ends_with("__");
  if (in_place) name.remove_suffix(1);
  const auto found = table.find(name);
  OperatorTraits traits = found == table.end()
                              ? OperatorTraits{call.pointwise ? Work::pointwise : Work::unknown}
                              : found->second;
  if (in_place) traits.autocast = Autocast::leaves;
  return traits;
}

}  // namespace stepsim::workload
