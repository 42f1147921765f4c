#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "formats/jobs/job.hpp"

namespace stepsim::formats::jobs {

/// A new value for one setting. An empty one removes it.
struct Put {
  Sheet Job::*sheet = &Job::settings;
  std::string name;
  std::string value;
};
using Puts = std::vector<Put>;

/// The scenario keys that a job is to have, as they are typed after `--set`.
struct Wanted {
  std::map<std::string, std::string, std::less<>> values;
  [[nodiscard]] std::string operator[](std::string_view key) const;
  [[nodiscard]] double number(std::string_view key) const;  ///< 1 where it is not stated.
  [[nodiscard]] int whole(std::string_view key) const;
  [[nodiscard]] double ranks() const;
  [[nodiscard]] Scenario scenario() const;  ///< With only the keys of `training`.
};

/// How a key's value is written: `{"training.attention", "flash2", "flash_attn=fa2"}`. A `value`
/// of "*" is any, and `*` in `settings` stands for it. A name such as `a|b` is the first of them
/// that the job has, or else `a`; one that ends in `?` is written only if the job has it.
struct Spelling {
  std::string_view key;
  std::string_view value;
  std::string_view settings;
};

/// A program that trains: its defaults, and its words for the scenario's keys.
struct FrontEnd {
  std::string_view name;
  std::string_view command;   ///< What starts it, before the config's path.
  std::string_view defaults;  ///< "name=value ...", in its own words.
  bool (*recognises)(const Sheet& settings, std::string_view program);
  void (*read)(Job& job);
  std::span<const Spelling> spellings;  ///< The first that fits is used.
  const FrontEnd* base = nullptr;       ///< Whose defaults and spellings apply after its own.
};

extern const FrontEnd own_script;  ///< Any training loop, with the usual names for its flags.
extern const FrontEnd trainer;
extern const FrontEnd trl;
extern const FrontEnd llama_factory;
extern const FrontEnd swift;
extern const FrontEnd axolotl;
extern const FrontEnd torchtune;
extern const FrontEnd megatron;
extern const FrontEnd torchtitan;
extern const FrontEnd torchtitan_recipe;

[[nodiscard]] const FrontEnd& front_end_of(const Sheet& settings, std::string_view program);

/// What the front ends that are built on the Trainer share, and scripts that copy its flags.
/// `weights` is the type in which the model is loaded unless a setting says; empty: not known.
void read_trainer_settings(Job& job, std::string_view weights);

void read_adapters(Job& job);                             // adapters.cpp
void read_precision(Job& job, std::string_view weights);  // precision.cpp
void read_schedule(Job& job);                             // schedule.cpp
void read_strategy(Job& job);                             // strategy.cpp
void read_unmodelled(Job& job);                           // unmodelled.cpp
void read_optimizer(Job& job, const Entry* name);         // optimizers.cpp
void refuse_reinforcement(const Job& job, std::string_view method, const Entry* entry);

/// A count of layers or stages as an integer. Zero where no pipeline could have it.
[[nodiscard]] int pipeline_parts(double count);  // pipeline.cpp

/// States the virtual stages and the layers at both ends, given the layers of each chunk.
void state_chunks(Job& job, const std::vector<int>& chunks, const Entry* entry);

/// Takes the GPUs and the config of torchtitan's run_train.sh from its variables.
void read_run_train(Job& job);

/// Reads the config if the command line is torchtitan's. `loose` are the words of no flag.
bool read_torchtitan_config(Job& job, std::span<const shell::Word> loose);

/// Finds the job's DeepSpeed config, if it has one, and states what that fixes.
bool read_deepspeed(Job& job);
void read_deepspeed_bucket(Job& job);  ///< Once the precision is stated.

/// Settings for a change of strategy, offload or communication. A new file goes to `new_config`.
[[nodiscard]] Puts strategy_puts(const Job& job, const Wanted& wanted, JobFile& new_config);
[[nodiscard]] Puts deepspeed_puts(const Job& job, std::string_view key, const Wanted& wanted);
[[nodiscard]] Puts gpu_count_puts(const Job& job, const Wanted& wanted);

}  // namespace stepsim::formats::jobs
