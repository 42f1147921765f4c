#include "formats/jobs/front_end.hpp"

namespace stepsim::formats::jobs {

void read_optimizer(Job& job, const Entry* name) {
  constexpr std::string_view key = "training.optimizer";
  if (!job.known(key, name)) return;
  const std::string word = name->word();
  const auto has = [&](std::string_view part) { return holds(word, part); };
  std::string optimizer = "adamw";
  if (has("fused")) optimizer = "adamw-fused";
  if (has("8bit") || has("4bit") || has("fp8")) optimizer = "adamw-8bit";
  for (const char* other : {"adafactor", "sgd", "lamb", "lion"}) {
    if (has(other)) optimizer = other;
  }
  job.state(key, optimizer, name);

  const bool is_variant = has("galore") || has("apollo") || has("onebit") || has("zeroone") ||
                          has("4bit") || has("schedule_free") || has("offload") ||
                          (has("8bit") && optimizer != "adamw-8bit");
  if (is_variant || (optimizer.starts_with("adamw") && !has("adam")))
    job.leave_out(name, "it is simulated as " + optimizer + ", whose time and memory may differ");
}

}  // namespace stepsim::formats::jobs
