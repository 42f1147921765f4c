#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/job_files.hpp"
#include "formats/jobs/reading.hpp"
#include "formats/jobs/sheet.hpp"

namespace stepsim::formats::jobs {

struct FrontEnd;

/// The value of a scenario key.
struct Fact {
  Node value;
  const Entry* entry = nullptr;  ///< The setting that it follows from.
};

/// A job while it is being read: its programs' settings, and the scenario keys found so far.
struct Job {
  Job(const std::vector<JobFile>& files, shell::Sources::Disk disk, GpuCount count);
  Job(const Job&) = delete;

  shell::Sources sources;
  GpuCount given;
  shell::Script script;
  const shell::Sources::File* script_file = nullptr;
  const shell::Sources::File* config_file = nullptr;  ///< The front end's, where it is a file.
  const shell::Sources::File* accelerate_file = nullptr;
  std::string folder;

  Sheet environment;
  Sheet slurm;
  Sheet launcher;
  Sheet accelerate;
  Sheet deepspeed;
  Sheet fsdp;  ///< The Trainer's `fsdp_config`, where it is a file.
  Sheet settings;
  std::vector<std::pair<std::string, int>> hosts;  ///< Of a hostfile, with their slots.
  Entry hostfile;
  shell::Span launcher_word;
  shell::Span python_words;  ///< `python -u`, where that is the launcher.
  std::string program;       ///< "run_clm.py", "axolotl.cli.train", or a command such as "sft".
  const FrontEnd* front_end = nullptr;
  bool is_distributed = false;  ///< One process a GPU.

  std::map<std::string, Fact, std::less<>> facts;
  JobFiles told;

  /// Does nothing for a key that is missing.
  void state(std::string_view key, Node value, const Entry* entry = nullptr);

  /// `entry`, unless only a run would tell its value: then `key` is missing, and this is null.
  const Entry* known(std::string_view key, const Entry* entry);

  /// The same for a switch, which a variable that nobody set leaves bare, and so on.
  std::optional<bool> is_on(std::string_view key, const Entry* entry);

  /// Throws where the value is known, and is no number.
  std::optional<double> number(std::string_view key, const Entry* entry);

  /// States the key where the setting is a number above zero, or a switch.
  void copy_number(std::string_view key, const Entry* entry);
  void copy_switch(std::string_view key, const Entry* entry);

  void miss(std::string_view key, std::string why, std::uint32_t at, bool required);
  [[nodiscard]] bool misses(std::string_view key) const;
  void note(const Entry* entry, std::string_view sentence);
  void leave_out(const Entry* entry, std::string_view effect);
  /// Leaves out a setting at which the framework stops.
  void will_not_start(const Entry* entry, std::string_view why);
  [[noreturn]] void refuse(const Entry& entry, const std::string& problem, std::string fix) const;

  [[nodiscard]] std::string place(const Entry* entry) const;
  [[nodiscard]] std::string text(std::string_view key) const;  ///< Empty where it is not stated.
  [[nodiscard]] std::optional<double> amount(std::string_view key) const;

  /// Data-parallel ranks, once the cluster and the degrees of model parallelism are stated.
  [[nodiscard]] std::optional<double> ranks() const;

  /// States `key` as the part of a global batch that the other factors leave.
  void divide_batch(std::string_view key, const Entry& global, double other_factor);

  /// Reads the config that a setting names or holds: a file, also one that the script writes.
  bool load(Sheet& sheet, const Entry& naming);
  [[nodiscard]] const shell::Sources::File* file_named(const Entry& naming);
};

/// As it is written: "--use_dora true", "use_dora: true".
[[nodiscard]] std::string written_text(const Entry& entry);

/// As it is typed after `--set KEY=`.
[[nodiscard]] std::string value_text(const Node& value);

// The stages of reading, in their order.
void read_script(Job& job, const shell::Sources::File& file);    // command.cpp
void read_hostfile(Job& job, const shell::Sources::File& file);  // cluster.cpp
[[nodiscard]] std::vector<std::pair<std::string, int>> hosts_in(shell::View text, const Job& job);
void read_cluster(Job& job);
void read_environment(Job& job);  // environment.cpp
void read_job(Job& job);          // reading.cpp: all of them.
void tell_unread(Job& job);       // unread.cpp

/// The `#SBATCH` lines of a script, as settings and as the variables that Slurm would set.
[[nodiscard]] shell::Environment read_slurm_header(Job& job, const shell::Sources::File& file);

/// An option of sbatch, srun or mpirun, under its long name.
void add_slurm_option(Job& job, const shell::Word& flag, std::span<const shell::Word> values);

}  // namespace stepsim::formats::jobs
