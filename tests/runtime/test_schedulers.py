import threading

from dask.callbacks import Callback

from daskclust import configure
from daskclust.runtime import schedulers


def test_tasks_start_in_the_given_order_on_our_threads_and_reach_callbacks():
    """This pins `dask.local.get_async`, and the list of ready tasks in its state."""
    keys, started, reported = [("task", number) for number in (3, 0, 4, 1, 2)], [], []

    def task(number):
        started.append(number)
        return threading.current_thread().name

    graph = {key: (task, key[1]) for key in sorted(keys)}
    with configure(workers=1), Callback(posttask=lambda key, *_: reported.append(key)):
        threads = schedulers.run(graph, keys, counted=keys)
    assert started == [3, 0, 4, 1, 2]
    assert reported == keys
    assert set(threads) == {"daskclust_0"}
