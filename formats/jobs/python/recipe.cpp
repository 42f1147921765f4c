#include "formats/jobs/python/recipe.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "core/error.hpp"
#include "core/words.hpp"
#include "formats/jobs/python/code.hpp"
#include "formats/layouts/flavors.hpp"
#include "formats/quantity.hpp"

namespace stepsim::formats::jobs {
namespace {

constexpr std::size_t most_recipe_calls = 16;
constexpr std::size_t most_recipe_values = 100'000;

/// The section whose settings are the keywords of a call.
std::string section_of(std::string_view callee) {
  if (callee == "ParallelismConfig") return "parallelism";
  if (callee == "TrainingConfig") return "training";
  if (callee == "build_model_config") return "model";
  if (callee == "AdamW.Config" || callee == "Adam.Config") return "optimizer";
  if (callee == "CheckpointManager.Config") return "checkpoint";
  return callee == "LoRATransform" ? "lora" : "";
}

class RecipeReader {
 public:
  RecipeReader(Job& job, const shell::Sources::File& file)
      : job_(job), code_(file, job.sources), outline_(code_.outline()) {
    for (std::size_t at = 0; at < outline_.size(); at = line_end(at) + 1) {
      const std::vector<std::string> words = split(outline_.substr(at, line_end(at) - at), " (),");
      if (words.size() > 3 && words[0] == "from") {
        for (std::size_t index = 3; index < words.size(); ++index)
          modules_[words[index]] = words[1];
      } else if (words.size() > 1 && words[0] == "def") {
        last_function_ = *functions_.insert(words[1]).first;
      } else if (!shell::is_blank(outline_[at])) {
        read_variable(at);
      }
    }
  }

  [[nodiscard]] const std::string& last_function() const { return last_function_; }

  /// With `has_arguments`, its parameters' defaults do not hold.
  bool read(std::string_view name, bool has_arguments) {
    if (followed_.size() >= most_recipe_calls || !followed_.emplace(name).second) return false;
    const auto function = code_.function(name);
    if (!function) return false;
    for (std::size_t at = function->parameters; at < function->body && outline_[at] != ')';) {
      const std::size_t start = code_.after_blanks(at + 1);
      read_variable(start);
      if (has_arguments) variables_.erase(code_.text(start, code_.end_of_name(start)));
      at = code_.after_blanks(code_.end_of_value(start));
    }
    const bool may_not_run = is_conditional_;
    std::size_t indent = 0;
    for (std::size_t at = function->body + 1; at < function->end; at = line_end(at) + 1) {
      const std::size_t start = code_.after_blanks(at);
      if (start == line_end(at)) continue;
      if (indent == 0) indent = start - at;
      const std::string word = code_.text(start, code_.end_of_name(start));
      is_conditional_ = may_not_run || start - at > indent ||
                        is_one_of(word, {"if", "elif", "else", "for", "while"});
      read_words(start, line_end(at), "");
      if (word != "return" || start - at != indent) continue;
      mark("return", start, line_end(at));
      break;
    }
    return true;
  }

 private:
  [[nodiscard]] std::size_t line_end(std::size_t at) const {
    return std::min(outline_.find('\n', at), outline_.size());
  }

  /// `name = value` or `name: type = value`, outside a function's body.
  void read_variable(std::size_t at) {
    const std::size_t end = code_.end_of_value(at);
    const std::size_t equals = std::string_view(outline_).substr(0, end).find('=', at);
    if (equals != std::string::npos)
      variables_[code_.text(at, code_.end_of_name(at))] =
          value_of(code_.after_blanks(equals + 1), end);
  }

  void mark(const std::string& name, std::size_t begin, std::size_t end) {
    const shell::Span span = code_.span(begin, end);
    job_.settings.entries[name] = {.name = name,
                                   .value = "true",
                                   .form = Form::recipe,
                                   .at = span.begin,
                                   .is_section = true,
                                   .whole = span};
  }

  [[nodiscard]] std::optional<std::string> context_length() const {
    const Entry* const length = job_.settings.find("model.seq_len");
    if (length) return length->unknown ? std::nullopt : std::optional(length->value);
    const Entry* const name = job_.settings.find("model.flavor");
    const Flavor* const flavor =
        name ? flavor_named(job_.settings.word({"model.name"}), name->value) : nullptr;
    return flavor ? std::optional(std::to_string(flavor->longest_context)) : std::nullopt;
  }

  [[nodiscard]] std::optional<std::string> factor_of(const std::string& word) const {
    std::string digits = word;
    std::erase(digits, '_');
    if (parse_number(digits)) return digits;
    if (is_one_of(word, {"True", "False", "None"})) return word;
    if (word.ends_with(".max_context_length")) return context_length();
    const auto variable = variables_.find(word);
    return variable == variables_.end() ? std::nullopt : variable->second;
  }

  /// Of a call, the name of what is called.
  [[nodiscard]] std::optional<std::string> value_of(std::size_t begin, std::size_t end) const {
    if (begin >= end) return std::nullopt;
    const std::string shape = outline_.substr(begin, end - begin);
    if (holds(shape, " if ") || holds(shape, " for ")) return std::nullopt;
    if (shape.size() > 1 && shape.front() == '"' && shape.find('"', 1) + 1 == shape.size())
      return code_.text(begin + 1, end - 1);
    if (shape.front() == '[' && shape.find_first_not_of("[]\"_, ") == std::string::npos)
      return code_.text(begin, end);
    if (const std::size_t name = code_.end_of_name(begin); name < end && outline_[name] == '(') {
      const bool is_class = std::isupper(static_cast<unsigned char>(shape.front()));
      return is_class ? std::optional(code_.text(begin, name)) : std::nullopt;
    }
    if (holds(shape, "**")) return std::nullopt;
    const std::vector<std::string> factors = split(shape, "*");
    double product = 1;
    for (const std::string& factor : factors) {
      auto value = factor_of(std::string(trimmed(factor)));
      if (factors.size() == 1 || !value) return value;
      if (!parse_number(*value)) return std::nullopt;
      product *= *parse_number(*value);
    }
    return fmt::format("{}", product);
  }

  void set(const std::string& name, std::size_t begin, std::size_t end, bool is_known = true) {
    if (begin >= end) return;
    const auto value = is_known && !is_conditional_ ? value_of(begin, end) : std::nullopt;
    const shell::Span span = code_.span(begin, end);
    Entry entry{.name = name,
                .value = value.value_or("?"),
                .form = Form::recipe,
                .at = span.begin,
                .first_written = span};
    if (!value) {
      const auto length = static_cast<std::uint16_t>(std::min(span.end - span.begin, 80U));
      entry.unknown = shell::Letter{.at = span.begin, .length = length, .unknown = true};
    }
    if (name == "activation_remat" && value == "None") entry.value = "none";
    job_.settings.entries[name] = std::move(entry);
  }

  void assign(const std::string& target, const std::string& section, std::size_t begin,
              bool is_plain) {
    const std::size_t end = code_.end_of_value(begin);
    const std::vector<std::string> parts = split(target, ".");
    if (parts.empty() || ++values_ > most_recipe_values) return;
    const std::string& name = parts.back();
    const std::string owner = parts.size() > 1 ? parts[parts.size() - 2] : section;
    if (is_one_of(owner, {"parallelism", "training", "optimizer", "checkpoint", "lora"}) ||
        (owner == "model" && parts.size() == 1)) {
      set(fmt::format("{}.{}", owner, name), begin, end, is_plain);
    } else if (!owner.empty() && is_one_of(name, {"activation_remat", "loss"})) {
      set(name, begin, end, is_plain);
    } else if (owner.empty()) {
      variables_[name] = is_plain && !is_conditional_ ? value_of(begin, end) : std::nullopt;
    }
  }

  /// Gives the index of the closing bracket.
  std::size_t read_call(const std::string& callee, std::size_t bracket) {
    const std::size_t first = code_.after_blanks(bracket + 1);
    const auto module = modules_.find(callee);
    const std::string from = module == modules_.end() ? "" : module->second;
    std::string section = section_of(callee);
    if (section == "parallelism" || section == "training") {  // A new one has its own defaults.
      std::erase_if(job_.settings.entries, [&](const auto& entry) {
        return entry.first.starts_with(section + '.') ||
               (section == "training" && entry.first == "contexts_per_microbatch");
      });
    }
    if (!section.empty()) mark(section, bracket + 1, bracket + 1);
    const bool is_built_in =
        from.starts_with("torchtitan_recipes") && add_built_in_recipe(job_, from, callee);
    if (section == "model") {
      job_.settings.entries.erase("model.seq_len");
      const std::vector<std::string> path = split(from, ".");
      job_.settings.entries["model.name"] = {"model.name", path.size() > 2 ? path[2] : ""};
    }
    if (section == "model" || is_built_in) {
      const bool is_keyword = outline_[code_.after_blanks(code_.end_of_name(first))] == '=';
      if (!is_keyword)
        set(is_built_in ? "model.seq_len" : "model.flavor", first, code_.end_of_value(first));
      section = "model";
    } else if (functions_.contains(callee)) {
      const bool was_conditional = is_conditional_;
      read(callee, outline_[first] != ')');
      is_conditional_ = was_conditional;
    }
    std::size_t end = bracket;
    do {
      end = code_.after_blanks(code_.end_of_value(end + 1));
    } while (outline_[end] == ',' || outline_[end] == ';');
    read_words(first, end, section.empty() ? "call" : section);
    return end;
  }

  /// `section` is empty in a statement, and is "call" in a call of no interest.
  void read_words(std::size_t begin, std::size_t end, const std::string& section) {
    for (std::size_t at = begin; at < end && ++values_ < most_recipe_values; ++at) {
      const std::size_t after = code_.end_of_name(at);
      if (after == at) continue;
      const std::string name = code_.text(at, after);
      const std::string head = name.substr(0, name.find('.'));
      if (modules_.contains(head)) mark("uses." + lower_case(head), at, after);
      const std::size_t next = code_.after_blanks(after);
      const std::string_view sign = std::string_view(outline_).substr(next, 2);
      if (sign.starts_with('(')) {
        at = read_call(name, next);
        continue;
      }
      const bool is_plain = sign.starts_with('=') && sign != "==";
      if (is_plain || is_one_of(sign, {"*=", "+=", "-=", "/="}))
        assign(name, section, code_.after_blanks(next + (is_plain ? 1 : 2)), is_plain);
      at = after - 1;
    }
  }

  Job& job_;
  PythonCode code_;
  const std::string& outline_;
  std::map<std::string, std::string> modules_;  ///< From which each name is imported.
  std::map<std::string, std::optional<std::string>> variables_;
  std::set<std::string> functions_;
  std::string last_function_;
  std::set<std::string, std::less<>> followed_;
  std::size_t values_ = 0;
  bool is_conditional_ = false;
};

}  // namespace

bool is_recipe(std::string_view text) {
  return holds(text, "from torchtitan") &&
         (holds(text, "build_model_config") || holds(text, "from torchtitan_recipes"));
}

void read_recipe(Job& job, const shell::Sources::File& file, const Entry* function) {
  job.settings.config = file.letters;
  RecipeReader reader(job, file);
  const std::string name = function ? function->value : reader.last_function();
  if (!function) job.program = name;
  if (reader.read(name, false)) return;
  throw InputError("", function ? "has no function " + quote(function->value) : "has no function",
                   "a recipe is a function that returns a Trainer.Config", file.path);
}

}  // namespace stepsim::formats::jobs
