from collections.abc import Callable

import slug

TITLE = "Ten Things That Nobody Told You About Benchmarks (Part 2)"


def test_make(benchmark: Callable[..., str]) -> None:
    assert benchmark(slug.make, TITLE).endswith("-benchmarks-part-2")
