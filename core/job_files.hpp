#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/key_changes.hpp"
#include "core/result.hpp"

namespace stepsim {

/// A value in a job's own files.
struct Written {
  std::string value;
  std::string place;  ///< "train.sh:12"; empty for a default of the framework or the launcher.
};

/// A scenario key that the files leave open.
struct MissingKey {
  std::string key;
  std::string why;
  std::string flag;       ///< What supplies it: "--gpus N".
  std::string place;      ///< Where the files set it to something that only a run would tell.
  bool required = false;  ///< No default may stand in for it.
};

struct JobFile {
  std::string path;
  std::string text;
  bool given = false;  ///< By the user, and not only named by another file.
};

/// What a job's own files tell beyond its scenario.
struct JobFiles {
  template <class T>
  using ByName = std::map<std::string, T, std::less<>>;

  /// "python", "torchrun", "deepspeed", "accelerate", "srun", "mpirun"; empty without a script.
  std::string launcher;
  /// "trainer", "trl", "llama-factory", "swift", "axolotl", "torchtune", "megatron", or
  /// "script" for a training loop of the user's own.
  std::string front_end;
  ByName<Written> environment;  ///< As the training process sees it.
  /// The front end's own settings, under their names without dashes: "overwrite_cache". Those of
  /// other files start with "deepspeed.", "accelerate." or "launcher.". Booleans are "true",
  /// "false".
  ByName<Written> settings;
  ByName<Written> origins;  ///< Of each scenario key that the files fix.
  /// For each variable of `environment` that hides hardware or limits threads, the changes that
  /// stand for unsetting it (OMP_NUM_THREADS: for a fair share of the cores).
  ByName<std::vector<KeyChange>> unsetting;
  std::vector<MissingKey> missing;
  std::vector<Unmodelled> unmodelled;
  std::vector<std::string> refusals;  ///< Why the job will not start, each with its place.
  std::vector<std::string> unread;    ///< Settings that we know nothing of, as they are written.
  std::vector<std::string> notes;

  std::vector<JobFile> files;
  int gpus_per_node = 0;  ///< With `nodes`, what the files were read for. Zero: as they say.
  int nodes = 0;
};

/// One line of a job's file, before and after.
struct LineEdit {
  std::string file;
  int line = 0;        ///< In the file as it is. An added line goes before this one.
  std::string before;  ///< Empty: the line is added. Both are without indentation and line end.
  std::string after;   ///< Empty: the line is removed.
};

struct EditedFile {
  std::string path;  ///< As it was read; for a new file, where it belongs.
  std::string text;
  bool changed = false;
  bool is_new = false;
};

/// Changes of a scenario, made in the job's own files.
struct JobEdits {
  std::vector<LineEdit> lines;    ///< New files are not spelt out here.
  std::vector<EditedFile> files;  ///< All of the job's, those that the user gave first.
  /// How to start the job, where it has no script: "CUDA_VISIBLE_DEVICES=0,1 axolotl train a.yml".
  std::string command;
  bool command_changed = false;      ///< A change is made in it.
  std::vector<KeyChange> unwritten;  ///< Hardware, and what the front end has no setting for.
};

}  // namespace stepsim
