from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Iterable, Sized
from typing import Any

from .._errors import InputError


def _in_this_process(loader: Any) -> Any:
    """The same batches without workers, so that a batch takes one worker's time."""
    from torch.utils.data import DataLoader, IterableDataset

    if not isinstance(loader, DataLoader) or loader.num_workers == 0:
        return loader
    order: dict[str, Any] = {"batch_sampler": loader.batch_sampler}
    if isinstance(loader.dataset, IterableDataset):
        order = {"batch_size": loader.batch_size}
    elif loader.batch_sampler is None:
        order = {"batch_size": None, "sampler": loader.sampler}
    return DataLoader(loader.dataset, collate_fn=loader.collate_fn, **order)


def time_loader(
    loader: Iterable[Any], host_work: Callable[[Any], Any] | None = None, *, batches: int = 20
) -> dict[str, Any]:
    """Times a `DataLoader` on this machine, and returns the scenario's `data` keys.

    Args:
        loader: A `DataLoader`, or any iterable of batches that hold tensors.
        host_work: Called with each batch: what the training loop itself does on the CPU, such as
            masking or sampling negatives, without the model.
        batches: How many to time, after one that warms up.

    Returns:
        `cpu_per_sample`, `host_per_sample`, `bytes_per_sample` and, as far as the loader shows
        them, `workers`, `persistent_workers` and `samples`.
    """
    import torch

    from ._borrowing import keeping_random_state
    from ._inputs import batch_size_of, tensors_in

    if batches < 1:
        raise InputError("batches", f"{batches} is too small", "the least is 1")
    rows: list[tuple[int, float, float, int]] = []
    threads = torch.get_num_threads()
    workers = getattr(loader, "num_workers", 0)
    with keeping_random_state():
        source = iter(_in_this_process(loader))
        for _ in range(batches + 1):
            torch.set_num_threads(1 if workers else threads)  # As in a worker.
            start = time.perf_counter()
            try:
                loaded = list(itertools.islice(source, 1))
            finally:
                loading = time.perf_counter() - start
                torch.set_num_threads(threads)
            if not loaded:
                break
            tensors = tensors_in(loaded)
            # The last batch may be short, and a tensor's first dimension may be its length.
            sizes = [batch_size_of(tensors), getattr(loader, "batch_size", None)]
            size = min(filter(None, sizes), default=1)
            start = time.perf_counter()
            if host_work:
                host_work(loaded[0])
            working = time.perf_counter() - start if host_work else 0
            rows.append((size, loading, working, sum(each.nbytes for each in tensors)))
    if not rows:
        raise InputError("loader", "gives no batch", "check its dataset, and drop_last")

    samples, loading, working, size = map(sum, zip(*(rows[1:] or rows), strict=True))
    data: dict[str, Any] = {
        "cpu_per_sample": f"{1e6 * loading / samples:.2f}us",
        "host_per_sample": f"{1e6 * working / samples:.2f}us",
        "bytes_per_sample": f"{size / samples:.0f}B",
    }
    if isinstance(loader, torch.utils.data.DataLoader):
        data |= {"workers": workers, "persistent_workers": loader.persistent_workers}
        if isinstance(loader.dataset, Sized) and loader.batch_sampler is not None:
            data["samples"] = len(loader.dataset)
    return data
