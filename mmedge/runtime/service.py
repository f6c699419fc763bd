"""`watch`, which analyses a site's sources and emits events, and the setup that it shares with `mmedge run`."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from os import PathLike, fspath
from pathlib import Path
from typing import Any, NamedTuple

from mmedge.runtime.config.site import Site, Source
from mmedge.runtime.inference.model import Model
from mmedge.runtime.outputs.dispatcher import Callback, MessageDispatcher
from mmedge.runtime.pipeline.file_runner import get_file_worker_count
from mmedge.runtime.pipeline.session import Session
from mmedge.utils.resources import BUNDLED_MODEL


class RunContext(NamedTuple):
    session: Session
    dispatcher: MessageDispatcher
    exit_stack: ExitStack  # closes when the run ends


def load_site_model(site: Site, sources: Sequence[Source], *arguments: str, **options: Any) -> Model:
    """Load the model of `site`, with as many workers as `sources` can use. Other arguments go to `Model.load`."""
    bundle = Path(site.model or BUNDLED_MODEL)
    camera_count = sum(source.is_live for source in sources)
    file_worker_count = get_file_worker_count(bundle) if camera_count < len(sources) else 0
    return Model.load(bundle, *arguments, workers=camera_count + file_worker_count, **options)


@contextmanager
def open_session(
    model: Model,
    site: Site,
    sources: Sequence[Source],
    fps: float | None = None,
    overwrite: bool = False,
    on_event: Callback | None = None,
) -> Iterator[RunContext]:
    """Yield a session with the outputs of `site`. On exit, raise `MMEdgeError` if an output missed a message."""
    session = Session(model, site, sources, fps)
    with ExitStack() as exit_stack:
        dispatcher = MessageDispatcher(exit_stack, sources, site.data_directory)
        session.listeners.members.append(dispatcher)
        if site.web:
            from mmedge.runtime.dashboard.server import serve_dashboard
            from mmedge.runtime.dashboard.views import Dashboard

            dashboard = Dashboard(lambda: session.statuses, lambda: dispatcher.output_statuses, sources)
            dispatcher.event_callbacks.append(dashboard.record_event)
            exit_stack.enter_context(serve_dashboard(dashboard, site.web))
        if site.mqtt:
            dispatcher.add_event_broker(site.mqtt, site.mqtt_tls)
        if site.events:
            dispatcher.add_event_file(Path(site.events), overwrite)
        if on_event:
            dispatcher.set_event_callback(on_event)
        dispatcher.start_delivery()
        yield RunContext(session, dispatcher, exit_stack)
    dispatcher.check_delivery()


def watch(
    *sources: str | PathLike[str],
    site: Site | str | PathLike[str] | None = None,
    model: Model | None = None,
    on_event: Callback | None = None,
    on_result: Callback | None = None,
    stop: threading.Event | None = None,
    overwrite: bool = False,
) -> None:
    """Analyse `sources` and the cameras of `site` until all of them end, or `stop` is set.

    `on_event` and `on_result` receive the records of `--events` and `--jsonl` as dicts. They are called from worker
    threads, never concurrently, and block the cameras. An exception in a callback ends the run and is re-raised.
    `overwrite` permits replacing an `events` file that mmedge did not write.
    """
    site = site if isinstance(site, Site) else Site.read(site) if site else Site()
    resolved_sources = site.resolve_sources([fspath(source) for source in sources])
    model = model or load_site_model(site, resolved_sources)
    with open_session(model, site, resolved_sources, overwrite=overwrite, on_event=on_event) as context:
        context.dispatcher.result_callbacks += filter(None, [on_result])
        context.session.process_sources((stop or threading.Event()).is_set)
    context.session.check_read_errors()
