"""Let answers share calls to a model, while the code for each stays that of one answer.

Each answer runs as a greenlet. When it needs a model it steps aside, and once all have, their
requests go to the model as one. All of it happens on one thread, in a fixed order.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

from greenlet import getcurrent, greenlet


class _Task(greenlet):
    pass


def together[Item, Result](
    run: Callable[[list[Item]], list[Result]],
    items: list[Item],
    size: int | None = None,
    kind: Callable[[Item], Hashable] = type,
) -> list[Result]:
    """`run(items)`, in calls of at most `size` items of one `kind`, with results in order.

    Under `side_by_side`, other answers' items for the same `run` join them.
    """
    task = getcurrent()
    if items and isinstance(task, _Task) and task.parent is not None:
        return task.parent.switch(((run, size, kind), items))  # type: ignore[no-any-return]
    kinds: dict[Hashable, list[int]] = defaultdict(list)
    for index, item in enumerate(items):
        kinds[kind(item)].append(index)
    results: dict[int, Result] = {}
    for indices in kinds.values():
        for group in chunks(indices, size or len(indices)):
            results.update(zip(group, run([items[index] for index in group]), strict=True))
    return [results[index] for index in range(len(items))]


def side_by_side[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    """`work` for each item. It must hold no lock while it calls `together`."""
    tasks = [_Task(partial(work, item)) for item in items]
    results: dict[_Task, Result] = {}
    ready: dict[_Task, Callable[[], Any]] = {task: task.switch for task in tasks}
    while ready:
        requests: dict[Any, dict[_Task, list[Any]]] = defaultdict(dict)
        for task, resume in ready.items():
            outcome = resume()
            if task.dead:
                results[task] = outcome
            else:
                requests[outcome[0]][task] = outcome[1]
        ready = {}
        for call, waiting in requests.items():
            ready |= _answer(call, waiting)
    return [results[task] for task in tasks]


def _answer(call: Any, waiting: dict[_Task, list[Any]]) -> dict[_Task, Callable[[], Any]]:
    run, size, kind = call
    everything = [item for items in waiting.values() for item in items]
    try:
        outputs = iter(together(run, everything, size, kind))
    except Exception as error:
        if len(waiting) == 1:
            return {task: partial(task.throw, error) for task in waiting}
        # Only the answer that causes a failure should get it.
        return {task: _answer(call, {task: items})[task] for task, items in waiting.items()}
    return {
        task: partial(task.switch, list(islice(outputs, len(items))))
        for task, items in waiting.items()
    }


def chunks[Item](items: list[Item], size: int) -> Iterator[list[Item]]:
    return (items[first : first + size] for first in range(0, len(items), size))
