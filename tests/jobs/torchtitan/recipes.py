from torchtitan_recipes.models.llama3 import llama3_70b

CONTEXT = 4096


def split_in_stages():
    """Not read: tensor_parallel_degree=2."""
    config = llama3_70b(seq_len=CONTEXT)
    config.parallelism.pipeline_parallel_degree = 2  # Each on a node.
    config.parallelism.num_pp_microbatches = 4
    config.training.num_tokens_per_microbatch_per_dp_rank = 2 * CONTEXT
    return config
