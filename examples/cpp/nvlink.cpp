// Asks what an NVLink bridge gives two RTX 3090s, for the model named on the command line.
#include <iostream>
#include <stdexcept>
#include <stepsim/stepsim.hpp>
#include <string>

int main(int count, char** arguments) {
  const std::string job = "model: " + std::string(count > 1 ? arguments[1] : "gpt2") + R"(
cluster: {gpu: rtx-3090, gpus_per_node: 2}
training: {strategy: ddp, micro_batch: 4, seq_len: 512}
)";
  try {
    const stepsim::Answer answer = stepsim::compare(job, {"cluster.nvlink=pairs"});
    std::cout << answer.string("options.0.verdict") << ' ' << answer.number("options.0.speedup")
              << "\n\n"
              << answer.text();
  } catch (const std::invalid_argument& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
