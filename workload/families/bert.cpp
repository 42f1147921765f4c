#include "workload/families/decoder.hpp"
#include "workload/families/families.hpp"
#include "workload/nn/loss.hpp"

namespace stepsim::workload {
namespace {

struct Bert {
  double vocabulary;
  double width;
  double mlp_width;
  Activation activation;
  double dropout;
  bool tied;
  Head head;
  Attention attention;

  [[nodiscard]] bool predicts_words() const {
    return head == Head::masked_language_model || head == Head::pretraining ||
           head == Head::language_model;
  }
};

Tensor embeddings(Tape& tape, const Config& config, const Bert& model, int layers) {
  const double tokens = token_batch(tape);
  prefix_encoder(tape, layers, model.width);
  const Embedding words{"word_embeddings", model.vocabulary, model.width,
                        model.tied && model.predicts_words()};
  const Embedding types{"token_type_embeddings", config.size("type_vocab_size", 2), model.width};
  const Embedding places{"position_embeddings", config.size("max_position_embeddings", 512),
                         model.width};
  Tensor x = as_model_input(tape, word_embedding(tape, words, tokens));
  x = add(tape, x, embedding(tape, types, tokens));
  x = add(tape, x, embedding(tape, places, tape.recipe().positions()));
  return dropout(tape, norm(tape, Norm::layer, "LayerNorm", x), model.dropout);
}

Tensor self_attention(Tape& tape, const Bert& model, const Tensor& x) {
  if (tape.fusion().projections) {
    const Linear fused{"attention.self.qkv", 3 * model.width, true, "query key value"};
    return attend(tape, model.attention, linear(tape, fused, x));
  }
  const Tensor query = linear(tape, {"attention.self.query", model.width, true}, x);
  const Tensor key = linear(tape, {"attention.self.key", model.width, true}, x);
  const Tensor value = linear(tape, {"attention.self.value", model.width, true}, x);
  return attend(tape, model.attention, query, key, value);
}

Tensor block(Tape& tape, const Bert& model, Tensor x) {
  tape.call_modules(5);
  Tensor y = closing_linear(tape, {"attention.output.dense", model.width, true},
                            self_attention(tape, model, x));
  x = norm(tape, Norm::layer, "LayerNorm", dropout_add(tape, y, model.dropout, x));
  y = mlp(tape, {"intermediate.dense", model.mlp_width, true}, model.activation,
          {"output.dense", model.width, true}, x);
  return norm(tape, Norm::layer, "LayerNorm", dropout_add(tape, y, model.dropout, x));
}

Tensor classify(Tape& tape, std::string_view name, double labels, const Tensor& x) {
  return classification_loss(
      tape, linear(tape, {.name = name, .width = labels, .bias = true, .exempt = true}, x));
}

Tensor pool(Tape& tape, const Tensor& x) {
  const Tensor first_tokens = slice(tape, x, tape.recipe().batch, x.width);
  return activate(tape, Activation::tanh,
                  linear(tape, {"pooler.dense", x.width, true}, first_tokens));
}

Tensor head(Tape& tape, const Config& config, const Bert& model, const Tensor& x) {
  const double classifier_dropout = config.share("classifier_dropout", model.dropout);
  switch (model.head) {
    case Head::question_answering:
      return classify(tape, "qa_outputs", 2, x);
    case Head::token_classification:
      return classify(tape, "classifier", config.labels(), dropout(tape, x, classifier_dropout));
    case Head::sequence_classification:
      return classify(tape, "classifier", config.labels(),
                      dropout(tape, pool(tape, x), classifier_dropout));
    case Head::next_sentence:
      return classify(tape, "seq_relationship", 2, pool(tape, x));
    case Head::pretraining:
      classify(tape, "seq_relationship", 2, pool(tape, x));
      break;
    default:
      break;
  }
  const Tensor y =
      activate(tape, model.activation, linear(tape, {"transform.dense", x.width, true}, x));
  const Linear output{
      .name = "decoder", .width = model.vocabulary, .bias = true, .tied = model.tied};
  return vocabulary_loss(tape, {.output = output, .causal = model.head == Head::language_model},
                         norm(tape, Norm::layer, "LayerNorm", y));
}

void trace(Tape& tape, const Config& config, double vocabulary) {
  const double width = config.size("hidden_size", 768);
  const int layers = config.layers("num_hidden_layers", 12);
  const double heads = config.divisor("num_attention_heads", 12, width, "hidden_size");
  const Bert model{
      .vocabulary = config.size("vocab_size", vocabulary),
      .width = width,
      .mlp_width = config.size("intermediate_size", 3072),
      .activation = config.activation("hidden_act", Activation::gelu),
      .dropout = config.share("hidden_dropout_prob", 0.1),
      .tied = config.flag("tie_word_embeddings", true),
      .head = config.head({Head::masked_language_model, Head::pretraining, Head::next_sentence,
                           Head::language_model, Head::sequence_classification,
                           Head::token_classification, Head::question_answering}),
      .attention = {.heads = heads,
                    .key_value_heads = heads,
                    .causal = config.flag("is_decoder", false),
                    .padded = tape.recipe().padding_mask,
                    .dropout = config.share("attention_probs_dropout_prob", 0.1),
                    .fp32_softmax = false}};
  tape.workload().width = width;

  Tensor x = tape.layer("embeddings", LayerRole::stem, {},
                        [&](const Tensor&) { return embeddings(tape, config, model, layers); });
  x = tape.blocks("layer", layers, x,
                  [&](const Tensor& input) { return block(tape, model, input); });
  tape.layer("head", LayerRole::head, x,
             [&](const Tensor& input) { return head(tape, config, model, input); });
}

}  // namespace

void trace_bert(Tape& tape, const Config& config) { trace(tape, config, 30522); }

void trace_roberta(Tape& tape, const Config& config) { trace(tape, config, 50265); }

}  // namespace stepsim::workload
