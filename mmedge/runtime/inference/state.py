"""One stream's state: a ring of buffers per state tensor, so that a step copies no data."""

from collections.abc import Callable
from typing import NamedTuple

from mmedge.formats.manifest import StateLink
from mmedge.runtime.backends.base import Buffer, Shape


class Binding(NamedTuple):
    """The input and output buffers of one step."""

    reads: dict[str, Buffer]
    writes: dict[str, Buffer]
    depends_on_previous: bool  # whether it must wait for the previous step; it always waits for all earlier steps


class StreamState:
    def __init__(
        self, links: list[StateLink], warmup_steps: int, allocate_buffer: Callable[[Shape], Buffer], interval: int = 1
    ) -> None:
        self._links, self._warmup_steps = links, warmup_steps
        self._has_independent_chains = interval > 1
        longest_links = {link.output: link for link in sorted(links, key=lambda link: link.delay)}
        concurrent_step_count = 2 if self._has_independent_chains else 1  # each needs a buffer to write
        self._rings = {
            name: [allocate_buffer(link.shape) for _ in range(link.delay + concurrent_step_count)]
            for name, link in longest_links.items()
        }
        self._zero_buffers = {link: allocate_buffer(link.shape) for link in links if link.from_zero and warmup_steps}
        self._step_index = 0
        # Reads of earlier steps are clamped to this step. Step -1 is the zero-initialized buffers.
        self._oldest_step_index = warmup_steps - 1

    def skip_interval(self) -> None:
        """Make the next step read the previous one as if it were a whole interval earlier. Delays must all be equal."""
        self._oldest_step_index = max(self._oldest_step_index, self._step_index - 1)

    def advance(self) -> list[Binding]:
        """Return the binding of the next frame's step. For the first frame, those of the warm-up steps precede it."""
        return [self._create_binding() for _ in range(max(self._warmup_steps - self._step_index, 0) + 1)]

    def _create_binding(self) -> Binding:
        step_index, rings = self._step_index, self._rings
        self._step_index += 1
        oldest_index = min(step_index - 1, self._oldest_step_index)
        reads = {}
        for link in self._links:
            source_index, ring = max(step_index - link.delay, oldest_index), rings[link.output]
            reads_zeros = self._zero_buffers and link in self._zero_buffers and source_index < self._warmup_steps
            reads[link.input] = self._zero_buffers[link] if reads_zeros else ring[source_index % len(ring)]
        writes = {name: ring[step_index % len(ring)] for name, ring in rings.items()}
        depends_on_previous = not self._has_independent_chains or oldest_index == step_index - 1
        return Binding(reads, writes, depends_on_previous)
