#include "formats/datasets/sample_length.hpp"

#include <algorithm>
#include <initializer_list>

#include "core/names.hpp"

namespace stepsim::formats {
namespace {

using Keys = std::initializer_list<std::string_view>;

/// ChatML and Llama 3 both put five tokens around each turn.
constexpr double tokens_a_turn = 5;
constexpr double end_of_text = 1;

constexpr auto labels =
    spell("id", "idx", "uid", "uuid", "role", "from", "type", "name", "label", "category", "source",
          "url", "lang", "language", "meta", "metadata", "image", "images", "image_url", "video",
          "videos", "audio", "audios", "timestamp", "weight", "loss");

const Node* first_of(const Node& record, Keys keys) {
  for (const std::string_view key : keys) {
    if (const Node* value = record.find(key); value && !value->is_null()) return value;
  }
  return nullptr;
}

double size_of(const Node* value) {
  if (!value) return 0;
  return value->list() ? static_cast<double>(value->list()->size()) : 1;
}

bool is_turn(const Node& value) { return first_of(value, {"role", "from"}) != nullptr; }

bool is_conversation(const Node* value) {
  return value && value->list() && size_of(value) > 0 && is_turn(value->list()->front());
}

class Counter {
 public:
  Counter(const Node& record, const TokenRule& rule) : record_(record), rule_(rule) {}

  [[nodiscard]] SampleLength length() const {
    if (const double ids = std::max(size_of(record_.find("chosen_input_ids")),
                                    size_of(record_.find("rejected_input_ids")));
        ids > 0) {
      const double prompt = size_of(record_.find("prompt_input_ids"));
      return {.format = "input_ids", .tokens = prompt + ids, .is_counted = true};
    }
    if (const Node* ids = record_.find("input_ids"); ids && ids->list())
      return {.format = "input_ids", .tokens = size_of(ids), .is_counted = true};

    const double frame = turn({"system", "system_prompt"}) + sum({"tools"}) + history();
    const Node* const chat = first_of(record_, {"messages", "conversations", "conversation"});
    if (const Node* chosen = record_.find("chosen"); chosen && record_.find("rejected")) {
      const bool holds_prompt = is_conversation(chosen) && size_of(chosen) > 1;
      const double prompt = chat ? tokens(*chat) : question();
      const double answer = std::max(turn({"chosen"}), turn({"rejected"}));
      return {"chosen/rejected", frame + (holds_prompt ? 0 : prompt) + answer};
    }
    if (chat) return {record_.find("messages") ? "messages" : "ShareGPT", frame + tokens(*chat)};
    if (const double asked = question(), answered = answer(); asked > 0 && answered > 0)
      return {record_.find("instruction") ? "Alpaca" : "prompt/completion",
              frame + asked + answered};
    if (record_.find("text")) return {"text", sum({"text"}) + end_of_text};
    if (is_conversation(&record_)) return {"messages", tokens(record_)};
    return {"unknown", tokens(record_) + end_of_text};
  }

 private:
  [[nodiscard]] double tokens(const Node& value) const {
    if (value.text()) return rule_.tokens(*value.text());
    double total = is_turn(value) ? tokens_a_turn : 0;
    if (value.list()) {
      for (const Node& item : *value.list()) total += tokens(item);
    } else if (value.map()) {
      for (const auto& [key, member] : *value.map()) {
        if (std::ranges::count(labels, key) == 0 && !key.ends_with("_id")) total += tokens(member);
      }
    }
    return total;
  }

  [[nodiscard]] double sum(Keys keys) const {
    double total = 0;
    for (const std::string_view key : keys) {
      if (const Node* value = record_.find(key)) total += tokens(*value);
    }
    return total;
  }

  /// Plain texts that the template makes one turn of.
  [[nodiscard]] double turn(Keys keys) const {
    const double total = sum(keys);
    return total > 0 && first_of(record_, keys)->text() ? total + tokens_a_turn : total;
  }

  [[nodiscard]] double question() const {
    return turn({"instruction", "input", "prompt", "question", "query", "problem", "context"});
  }

  [[nodiscard]] double answer() const {
    return turn({"output", "completion", "response", "answer", "solution", "target"});
  }

  /// Earlier pairs of a question and its answer.
  [[nodiscard]] double history() const {
    const double total = sum({"history"});
    return total > 0 ? total + 2 * tokens_a_turn * size_of(record_.find("history")) : 0;
  }

  const Node& record_;
  const TokenRule& rule_;
};

}  // namespace

SampleLength length_of(const Node& record, const TokenRule& rule) {
  SampleLength length = Counter(record, rule).length();
  length.images = size_of(first_of(record, {"images", "image"}));
  return length;
}

}  // namespace stepsim::formats
