import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from boxwright.storage.threads import map_on


def test_a_failure_withdraws_the_work_that_waits_in_a_shared_pool():
    begun, released = [], threading.Event()

    def items():
        yield 0
        pool.submit(released.wait, 60)  # Someone else's work, which holds the one thread.
        yield from range(1, 10)

    with ThreadPoolExecutor(1) as pool:
        with pytest.raises(ZeroDivisionError):
            list(map_on(pool, lambda number: begun.append(number) or 1 / number, items(), ahead=4))
        released.set()
    assert begun == [0]
