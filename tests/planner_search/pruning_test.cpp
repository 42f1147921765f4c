#include <doctest/doctest.h>
#include <tbb/global_control.h>

#include <random>
#include <string>
#include <tuple>
#include <vector>

#include "core/degrees.hpp"
#include "planner/plan.hpp"
#include "planner/search.hpp"
#include "planner/search/headroom.hpp"
#include "planner/search/space.hpp"
#include "sim/floor.hpp"
#include "sim/split_floor.hpp"
#include "tests/support/scenarios.hpp"

namespace stepsim::planner {
namespace {

using tests::knowledge;
using tests::scenario_of;

std::string pick(std::mt19937& random, const std::vector<std::string>& choices) {
  return choices[random() % choices.size()] + ' ';
}

std::string random_job(std::mt19937& random) {
  std::string words =
      pick(random, {"model=gpt2", "model=llama-2-7b model.num_hidden_layers=8", "model=resnet-50",
                    "model=llama-3-8b training.peft.method=lora",
                    "model=bert-large-uncased training.seq_len=128",
                    "model=llama-2-13b training.peft.method=lora training.quantization=nf4",
                    "model=llama-3-70b training.seq_len=512", "model=gpt2 training.objective=dpo",
                    "model=llama-2-7b data.padding=longest data.lengths.mean=300"});
  words += pick(random, {"cluster.gpu=3090 cluster.gpus_per_node=2 cluster.nodes=1",
                         "cluster.gpu=4090 cluster.gpus_per_node=4 cluster.nodes=1",
                         "cluster.gpu=[3090,4090] cluster.gpus_per_node=2 cluster.nodes=1",
                         "cluster.gpu=a100-sxm-80gb cluster.gpus_per_node=4 cluster.nodes=2",
                         "cluster.gpu=h100-sxm cluster.gpus_per_node=8 cluster.nodes=2"});
  words += pick(random, {"", "", "training.framework=torchtitan", "training.framework=megatron",
                         "training.precision=bf16-amp", "training.optimizer=adamw-8bit"});
  return words + "data.samples=100000";
}

/// Shallow models on few nodes, so that all of their layouts can be simulated.
std::string random_split_job(std::mt19937& random) {
  std::string words = pick(
      random, {"model=gpt-3-175b model.n_layer=6", "model=llama-3-70b model.num_hidden_layers=7",
               "model=llama-3-8b model.num_hidden_layers=6 training.seq_len=16384",
               "model=mixtral-8x7b model.num_hidden_layers=4",
               "model=llama-2-13b model.num_hidden_layers=10 training.precision=fp16",
               "model=llama-3-70b model.num_hidden_layers=4 training.peft.method=lora"});
  words += pick(
      random,
      {"cluster.gpu=h100-sxm cluster.gpus_per_node=4 cluster.nodes=2",
       "cluster.gpu=h100-sxm cluster.gpus_per_node=2 cluster.nodes=4 cluster.slow_gpu=0.7",
       "cluster.gpu=l40s cluster.gpus_per_node=2 cluster.nodes=3",
       "cluster.gpu=[a6000,l40s] cluster.gpus_per_node=2 cluster.nodes=2",
       "cluster=dgx-h100 cluster.nodes=1",
       "cluster.gpu=h200 cluster.gpus_per_node=1 cluster.nodes=8 cluster.network.speed=25Gbit/s"});
  words += pick(random, {"training.framework=megatron", "training.framework=torchtitan"});
  return words + pick(random, {"", "", "", "training.pipeline_parallel=2",
                               "training.overlap_comm=true", "training.sequence_parallel=false"});
}

PlanQuestion question_of(const std::string& words, Range<double> global_batch) {
  PlanQuestion question{.scenario = scenario_of(words), .global_batch = global_batch};
  question.machines = {{"", question.scenario.cluster, {.per_gpu_hour = 1}}};
  return question;
}

std::vector<std::string> texts_of(const std::vector<Plan>& plans) {
  std::vector<std::string> texts;
  texts.reserve(plans.size());
  for (const Plan& plan : plans) texts.push_back(text_of(changes_between({}, plan.scenario)));
  return texts;
}

TEST_CASE("no candidate is faster or smaller than its floor") {
  std::mt19937 random(4);
  int checked = 0;
  for (int job = 0; job < 40; ++job) {
    const std::string words = random_job(random);
    const Scenario scenario = scenario_of(words);
    const std::vector<Settings> candidates = candidates_of(scenario, {64, 64});
    for (int draw = 0; draw < 20 && !candidates.empty(); ++draw) {
      const Scenario tried = with_settings(scenario, candidates[random() % candidates.size()]);
      if (splits_model(tried.training)) continue;
      INFO(words, ' ', text_of(changes_between(scenario, tried)));
      const Result result = sim::simulate(tried, knowledge().parameters);
      const sim::Floor floor = sim::floor_of(tried, knowledge().parameters);
      const MemoryUse& memory = result.memory;
      CHECK(result.step_time.value() >=
            (floor.pass * *tried.training.grad_accum).value() * (1 - 1e-9));
      CHECK(memory.allocated.value() >=
            (memory.weights + memory.optimizer + floor.activations).value());
      if (!result.scenario.training.offload.pin_memory.has_value()) {
        const Bytes share = (floor.weights + floor.optimizer) / tried.cluster.gpus();
        CHECK((memory.weights + memory.optimizer).value() >= share.value() * (1 - 1e-9));
      }
      ++checked;
    }
  }
  CHECK(checked > 500);
}

TEST_CASE("no split is faster or smaller than its floor, which is found from another pipeline") {
  std::mt19937 random(8);
  int checked = 0;
  int tight = 0;
  for (int job = 0; job < 60; ++job) {
    const std::string words = random_split_job(random);
    const Scenario scenario = scenario_of(words);
    std::vector<Settings> candidates = candidates_of(scenario, {24, 48});
    std::erase_if(candidates, [](const Settings& each) {
      return !each.layout.split.degrees().split_the_model();
    });
    for (int draw = 0; draw < 15 && !candidates.empty(); ++draw) {
      const Settings& settings = candidates[random() % candidates.size()];
      const Scenario tried = with_settings(scenario, settings);
      INFO(words, ' ', text_of(changes_between(scenario, tried)));
      const Result result = sim::simulate(tried, knowledge().parameters);

      Settings other = settings;
      other.layout.overlap_comm.reset();
      other.layout.split.pipeline = {.stages = settings.layout.split.pipeline.stages % 2 == 0
                                                   ? 2
                                                   : settings.layout.split.pipeline.stages};
      const sim::Pipelining variant{settings.layout.split.pipeline, settings.grad_accum,
                                    settings.layout.overlap_comm};
      const sim::SplitFloor floor = sim::split_floors_of(with_settings(scenario, other),
                                                         knowledge().parameters, {&variant, 1})
                                        .front();
      CHECK(result.step_time.value() >= floor.step.value() * (1 - 1e-9));
      CHECK(with_reserve(result.memory, usual_headroom).value() >=
            with_reserve(floor.needed, floor.held, usual_headroom).value());
      ++checked;
      tight += floor.step > 0.8 * result.step_time ? 1 : 0;
    }
  }
  CHECK(checked > 700);
  CHECK(tight > checked / 3);  // A floor of zero would be safe too.
}

TEST_CASE("pruning changes no plan where the degrees are searched") {
  std::mt19937 random(2);
  std::size_t pruned = 0;
  std::size_t all = 0;
  int split = 0;
  for (int job = 0; job < 12; ++job) {
    const std::string words = random_split_job(random) + "data.samples=100000";
    PlanQuestion question = question_of(words, {12, 12});
    question.goal = static_cast<Goal>(job % 3);
    INFO(words, ' ', name_of(question.goal));
    const Planning quick = plan(question, knowledge());
    if (quick.plans.empty()) continue;
    question.exhaustive = true;
    const Planning thorough = plan(question, knowledge());

    CHECK(texts_of(quick.plans) == texts_of(thorough.plans));
    CHECK(texts_of(quick.frontier) == texts_of(thorough.frontier));
    CHECK(texts_of(quick.strategies) == texts_of(thorough.strategies));
    CHECK(texts_of(quick.layouts) == texts_of(thorough.layouts));
    CHECK(thorough.simulated == thorough.searched);
    pruned += quick.simulated;
    all += thorough.simulated;
    split += splits_model(quick.plans.front().scenario.training) ? 1 : 0;
  }
  CHECK(split >= 6);
  CHECK(pruned < all / 3);
}

TEST_CASE("pruning changes no plan, for any goal, nor the frontier") {
  std::mt19937 random(11);
  std::size_t pruned = 0;
  std::size_t all = 0;
  int answered = 0;
  for (int job = 0; job < 18; ++job) {
    const std::string words = random_job(random);
    PlanQuestion question = question_of(words, {job % 5 == 0 ? 12.0 : 16.0, 16});
    question.goal = static_cast<Goal>(job % 3);
    if (job % 7 == 1) {  // A real run that is quicker than the constants' floor.
      const Seconds usual = sim::simulate(question.scenario, knowledge().parameters).step_time;
      question.observations = {{question.scenario, "", Figure::step_time, 0.85 * usual.value()}};
    }
    INFO(words, ' ', name_of(question.goal));
    const Planning quick = plan(question, knowledge());
    if (quick.plans.empty()) continue;  // Its remedies would be searched exhaustively too.
    question.exhaustive = true;
    const Planning thorough = plan(question, knowledge());

    CHECK(texts_of(quick.plans) == texts_of(thorough.plans));
    CHECK(texts_of(quick.frontier) == texts_of(thorough.frontier));
    CHECK(texts_of(quick.strategies) == texts_of(thorough.strategies));
    CHECK(thorough.simulated == thorough.searched);
    pruned += quick.simulated;
    all += thorough.simulated;
    ++answered;
  }
  CHECK(answered >= 12);
  CHECK(pruned < all * 2 / 3);
}

TEST_CASE("the best settings are as fast as any without offload that a plain loop finds") {
  std::mt19937 random(5);
  int compared = 0;
  for (int job = 0; job < 12; ++job) {
    const std::string words = random_job(random);
    INFO(words);
    const Scenario scenario = scenario_of(
        words +
        " training.peft.method=null training.quantization=null training.precision=bf16-amp");
    double fastest = 0;
    for (const Settings& settings : candidates_of(scenario, {16, 16})) {
      const Result result =
          sim::simulate(with_settings(scenario, settings), knowledge().parameters);
      if (has_room(result, usual_headroom) && !settings.layout.offloads())
        fastest = std::max(fastest, result.samples_per_second);
    }
    const auto best = best_settings(scenario, {16, 16}, knowledge().parameters);
    if (fastest == 0) continue;
    REQUIRE(best.has_value());
    ++compared;
    CHECK(sim::simulate(*best, knowledge().parameters).samples_per_second * (1 + plan_tie) >=
          fastest);
  }
  CHECK(compared >= 5);
}

TEST_CASE("one thread gives the same plans and counts as many") {
  const PlanQuestion question =
      question_of("model=gpt2 cluster.gpu=4090 cluster.gpus_per_node=4", {32, 32});
  const Planning many = plan(question, knowledge());
  const tbb::global_control one_thread(tbb::global_control::max_allowed_parallelism, 1);
  const Planning one = plan(question, knowledge());
  CHECK(texts_of(one.plans) == texts_of(many.plans));
  CHECK(one.simulated == many.simulated);
}

TEST_CASE("an interrupt stops the search") {
  const PlanQuestion question = question_of("model=gpt2 cluster.gpu=4090", {8, 8});
  const Progress interrupt = [](std::string_view, double) { throw Interrupted{}; };
  CHECK_THROWS_AS(std::ignore = plan(question, knowledge(), interrupt), Interrupted);
}

}  // namespace
}  // namespace stepsim::planner
