import threading

from markov_exact.caching import cached_property


def test_two_instances_compute_at_the_same_time():
    both_inside = threading.Barrier(2, timeout=30)

    class Slow:
        @cached_property
        def value(self):
            return both_inside.wait()

    first, second = Slow(), Slow()
    other = threading.Thread(target=lambda: first.value)
    other.start()
    found = second.value
    other.join()
    assert {first.value, found} == {0, 1} and second.value == found
