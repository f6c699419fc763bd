"""`mmedge run` is killed at random moments, with and without its broker, and loses no event."""

import json
import random
import time
from collections import Counter
from contextlib import ExitStack

import pytest
from brokers import EVENT_TOPIC, Subscriber
from commands import read_jsonl, require_executables
from live_sources import LONG_TIMEOUTS, PASSWORD, start_server, start_service
from loopback import MqttBroker, RtspServer, wait_until
from stored_events import read_stored_events

from mmedge.runtime.events.schema import format_current_time


def count_actions(events, event_type):
    return Counter((e["source"], e["action"], e["person"], e["since"]) for e in events if e["event"] == event_type)


@require_executables("mediamtx", "ffmpeg", "mosquitto")
@pytest.mark.parametrize("round_count", [2, pytest.param(20, marks=pytest.mark.slow)])
def test_sigkill_loses_no_event(round_count, camera_video, exit_stack, tmp_path, state_directory):
    server = start_server(exit_stack, RtspServer(tmp_path, dict(a=camera_video), PASSWORD))
    broker, site_path, events_path = MqttBroker(tmp_path), tmp_path / "site.yaml", tmp_path / "events.jsonl"
    site = dict(cameras=dict(door=server.get_url("a")), mqtt=f"me:{PASSWORD}@127.0.0.1:{broker.port}", threshold=0.3)
    site_path.write_text(json.dumps(dict(site, events=events_path.name, end_after=0.2, **LONG_TIMEOUTS)))
    generator, published_events = random.Random(0), []

    def run_round(has_broker, is_last=False, is_killed_at_startup=False):
        def has_new_start():
            events = read_jsonl(events_path)
            return any(event["event"] == "start" and event["clock"] > start_clock for event in events)

        with ExitStack() as stack:
            subscriber = has_broker and stack.enter_context(Subscriber(start_server(stack, broker)))
            start_clock = format_current_time()
            process = start_service(stack, tmp_path, "--site", site_path)
            if not is_killed_at_startup:
                wait_until(has_new_start, 300)
                wait_until(lambda: not subscriber or subscriber.get_payloads(f"{EVENT_TOPIC}/status"))
            time.sleep(generator.uniform(0, 2 if is_killed_at_startup else 1))
            process.terminate() if is_last else process.kill()
            assert process.wait(60) == (0 if is_last else -9), (tmp_path / "log").read_text()
            if subscriber:
                if not is_killed_at_startup:
                    wait_until(lambda: subscriber.get_payloads(f"{EVENT_TOPIC}/status")[-1]["status"] == "offline")
                subscriber.wait_for_earlier_messages()
                published_events.extend(subscriber.get_payloads())

    for index in range(round_count):
        run_round(has_broker=index % 2 == 0, is_killed_at_startup=index % 5 == 4)
    run_round(has_broker=True, is_last=True)

    events = read_stored_events(state_directory)
    assert read_jsonl(events_path) == events
    assert list({event["id"]: event for event in published_events}.values()) == events
    assert count_actions(events, "start") == count_actions(events, "end")
    assert "crashed" in {event.get("reason") for event in events}
    assert not any(PASSWORD.encode() in path.read_bytes() for path in state_directory.iterdir())
    print(
        f"{len(events)} events, {Counter(event.get('reason') for event in events)}, {len(published_events)} published"
    )
