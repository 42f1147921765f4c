#include "formats/jobs/edits.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <filesystem>

#include "formats/files.hpp"
#include "formats/jobs/reading.hpp"

namespace stepsim::formats {
namespace {

using Disk = shell::Sources::Disk;
using KeyChanges = std::vector<KeyChange>;

JobFiles job_in(const std::string& path, int gpus = 0) {
  return import_job({{path, file_text(path), true}}, Disk::open, {gpus}).files;
}

JobFiles job_of(const std::string& text) {
  return import_job({{"train.sh", text, true}}, Disk::closed).files;
}

/// Edits the job, imports the result afresh, and finds each change there and the batch as it was.
void check_round_trip(const std::string& path, const KeyChanges& changes) {
  INFO(path, ": ", text_of(changes));
  JobFiles job = job_in(path);
  if (!job.origins.contains("cluster.gpus_per_node")) job = job_in(path, 4);
  const JobEdits edits = edit_job(job, changes);
  INFO(text_of(edits));
  CHECK(text_of(edits.unwritten) == "");

  std::vector<JobFile> files;
  for (const EditedFile& file : edits.files) files.push_back({file.path, file.text, files.empty()});
  const int visible = edits.command_changed ? std::stoi(changes.front().value) : job.gpus_per_node;
  JobFiles again = import_job(files, Disk::closed, {visible, 0, false}).files;
  for (const auto& [key, value] : changes) {
    const std::string found = again.origins[key].value;
    CHECK((found.empty() ? "none" : found) == value);
  }
  for (const char* key : {"training.micro_batch", "training.grad_accum", "training.seq_len"}) {
    if (std::ranges::count(changes, key, &KeyChange::key) == 0)
      CHECK(again.origins[key].value == job.origins[key].value);
  }
}

void check_usual_changes(const std::string& path, bool is_trainer) {
  check_round_trip(path, {{"training.micro_batch", "3"}, {"training.grad_accum", "5"}});
  check_round_trip(path, {{"cluster.gpus_per_node", "6"}});
  check_round_trip(path, {{"training.checkpointing", "none"}});
  check_round_trip(path, {{"training.checkpointing", "full"}});
  if (!is_trainer) return;
  const KeyChange no_optimizer{"training.offload.optimizer", "none"};
  const KeyChange no_params{"training.offload.params", "none"};
  check_round_trip(path, {{"training.strategy", "ddp"}, no_optimizer, no_params});
  check_round_trip(path, {{"training.strategy", "fsdp-grad-op"}, no_optimizer, no_params});
  check_round_trip(path, {{"training.strategy", "zero1"}, no_optimizer, no_params});
  check_round_trip(path, {{"training.strategy", "zero3"},
                          {"training.offload.optimizer", "cpu"},
                          {"training.offload.params", "cpu"},
                          {"training.overlap_comm", "true"}});
  check_round_trip(path, {{"training.attention", "flash2"},
                          {"training.optimizer", "adamw-8bit"},
                          {"training.fused_loss", "true"},
                          {"data.workers", "7"}});
}

TEST_CASE("edited fixtures import back to the changed scenario") {
  for (const std::string name : {"alpaca/train.sh", "qwen/finetune.sh", "llava/finetune.sh",
                                 "chatglm/train.sh", "handbook/run.sh", "llama_factory/sft.yaml",
                                 "axolotl/qlora.yml", "swift/sft.sh", "slurm/train.sbatch"}) {
    check_usual_changes("tests/jobs/" + name, true);
  }
  check_usual_changes("tests/jobs/megatron/pretrain.sh", false);
  check_usual_changes("tests/jobs/torchtune/lora.yaml", false);
  check_round_trip("tests/jobs/chat/run.sh",
                   {{"training.strategy", "zero3"}, {"training.micro_batch", "2"}});
}

TEST_CASE("edited samples import back to the changed scenario") {
  const std::string folder = "../shared/samples/jobs/";
  if (!std::filesystem::exists(folder)) {
    MESSAGE("skipped: there is no ", folder);
    return;
  }
  for (const char* name :
       {"run_mlm.sh", "finetune_two_nodes.sh", "train_fsdp_crlf.sh", "train_all_gpus.sh",
        "ds_lora.sh", "ds_inline_config.sh", "accelerate_qlora.sh", "run_glue_two_gpus.sh",
        "sft_slurm.sbatch", "swift_lora.sh", "llamafactory_train.sh", "qwen3_full_sft.yaml",
        "fft-8b-liger-fsdp.yaml", "lora-8b.yml", "zephyr_sft_full.yaml", "sft_args.json"}) {
    check_usual_changes(folder + name, true);
  }
  for (const char* name : {"pretrain_megatron.sh", "tune_run.sh", "8B_full.yaml"})
    check_usual_changes(folder + name, false);
  check_round_trip(folder + "ds_cluster.sh",
                   {{"training.micro_batch", "4"}, {"training.strategy", "zero2"}});
}

TEST_CASE("only the changed lines differ, and a BOM, CRLF and comments stay") {
  const std::string head = "\xEF\xBB\xBF# 注释\r\n";
  const JobFiles job = job_of(head +
                              "B=4  # 显存\r\npython train.py \\\r\n"
                              "  --per_device_train_batch_size \"$B\" \\\r\n  --bf16 True\r\n");
  const JobEdits edits =
      edit_job(job, KeyChanges{{"training.micro_batch", "16"}, {"data.workers", "2"}});
  CHECK(edits.files.front().text ==
        head +
            "B=16  # 显存\r\npython train.py \\\r\n  --per_device_train_batch_size \"$B\" \\\r\n"
            "  --dataloader_num_workers 2 \\\r\n  --bf16 True\r\n");
  CHECK(text_of(edits) ==
        "train.sh:2: change `B=4  # 显存` to `B=16  # 显存`; train.sh:5: add "
        "`--dataloader_num_workers 2`");
}

TEST_CASE("a variable that two settings share is changed only for the one that is meant") {
  const JobEdits edits =
      edit_job(job_of("N=4\ntorchrun --nproc_per_node $N t.py --per_device_train_batch_size $N\n"),
               KeyChanges{{"training.micro_batch", "2"}});
  const JobFiles again = job_of(edits.files.front().text);
  CHECK(again.origins.at("training.micro_batch").value == "2");
  CHECK(again.origins.at("cluster.gpus_per_node").value == "4");
}

TEST_CASE("DataParallel gets a launcher, a variable goes, and hardware stays unwritten") {
  const JobEdits edits = edit_job(
      job_of("export NCCL_P2P_DISABLE=1\nCUDA_VISIBLE_DEVICES=0,1 python -u t.py --do_train\n"),
      KeyChanges{{"training.strategy", "ddp"},
                 {"environment.NCCL_P2P_DISABLE", "null"},
                 {"cluster.pcie", "4.0x16"}});
  CHECK(edits.files.front().text ==
        "CUDA_VISIBLE_DEVICES=0,1 torchrun --nproc_per_node 2 t.py --do_train\n");
  CHECK(text_of(edits.unwritten) == "cluster.pcie=4.0x16");
}

}  // namespace
}  // namespace stepsim::formats
