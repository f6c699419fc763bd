"""`mmedge run` as a long-running service: RTSP servers, an MQTT broker, signals and a full disk."""

import json
import resource
import signal

from commands import read_jsonl, require_executables
from live_sources import PASSWORD, start_server, start_service
from loopback import MqttBroker, RtspServer, fetch_metrics, fetch_path, find_free_port, wait_until
from paho.mqtt.client import CallbackAPIVersion, Client

from mmedge.video.reader import VideoFile


def subscribe_to_events(exit_stack, broker, received_events):
    acknowledgements, client = [], Client(CallbackAPIVersion.VERSION2)
    client.on_message = lambda client, user_data, message: received_events.append(json.loads(message.payload))
    client.on_subscribe = lambda *arguments: acknowledgements.append(True)
    client.connect("127.0.0.1", broker.port)
    client.subscribe("site/events", qos=1)
    client.loop_start()
    exit_stack.callback(client.loop_stop)
    exit_stack.callback(client.disconnect)
    wait_until(lambda: acknowledgements)


@require_executables("mediamtx", "ffmpeg", "mosquitto")
def test_service_recovers_from_camera_and_broker_outages_and_exits_cleanly(camera_video, exit_stack, tmp_path):
    stable_server = start_server(exit_stack, RtspServer(tmp_path, dict(a=camera_video), PASSWORD))
    failing_server = start_server(exit_stack, RtspServer(tmp_path, dict(a=camera_video), PASSWORD))
    broker = start_server(exit_stack, MqttBroker(tmp_path))
    port, received_events = find_free_port(), []
    subscribe_to_events(exit_stack, broker, received_events)
    site = dict(
        cameras=dict(stable=stable_server.get_url("a"), failing=failing_server.get_url("a")),
        events="events.jsonl",
        mqtt=f"mqtt://me:{PASSWORD}@127.0.0.1:{broker.port}/site/events",
        web=port,
        threshold=0.3,
        max_lag=2,
        timeout=30,
    )
    (tmp_path / "site.yaml").write_text(json.dumps(site))
    (tmp_path / "events.jsonl").write_text('{"event": "existing", "source": ""}\n')
    output_options = "--jsonl", tmp_path / "results.jsonl", "--video", tmp_path / "a.mp4"
    process = start_service(exit_stack, tmp_path, "--site", tmp_path / "site.yaml", *output_options)

    def get_metric(name, label):
        return fetch_metrics(port)[f"mmedge_{name}", label]

    broker_name = f"The broker 127.0.0.1:{broker.port}"
    wait_until(
        lambda: {event["source"] for event in received_events if event["event"] == "start"} == {*site["cameras"]}
    )
    analyzed_count = get_metric("frames_analysed_total", "stable")
    outage_count = get_metric("camera_outages_total", "stable")
    broker.kill()
    failing_server.kill()
    wait_until(lambda: not get_metric("camera_up", "failing") and not get_metric("output_up", broker_name))
    wait_until(lambda: get_metric("frames_analysed_total", "stable") > analyzed_count + 15)
    responses = fetch_path(port, "/status.json") + fetch_path(port, "/metrics")

    process.send_signal(signal.SIGSTOP)  # so that the subscriber reconnects before the publisher
    count_before_restart = len(received_events)
    subscribe_to_events(exit_stack, broker.start(), received_events)
    process.send_signal(signal.SIGCONT)
    failing_server.start()
    wait_until(lambda: get_metric("camera_up", "failing") and get_metric("output_up", broker_name))
    wait_until(lambda: received_events[-1]["event"] == "start")
    assert get_metric("camera_outages_total", "stable") == outage_count
    process.terminate()
    assert process.wait(60) == 0

    existing_event, *events = read_jsonl(tmp_path / "events.jsonl")
    assert existing_event["event"] == "existing"
    wait_until(lambda: events[-1] in received_events)
    down_index = max(index for index, event in enumerate(events) if event["event"] == "camera_down")
    assert all(event in received_events[count_before_restart:] for event in events[down_index:])
    event_types = [event["event"] for event in events]
    assert event_types.count("start") == event_types.count("end")
    assert "stopped" in {event.get("reason") for event in events}
    results = read_jsonl(tmp_path / "results.jsonl")
    for number, name in enumerate(site["cameras"], 1):
        with VideoFile(tmp_path / f"a-{number}.mp4") as recording:
            assert len(list(recording)) == sum(record["source"] == name for record in results)
            assert not recording.corrupt_packet_count
    log = (tmp_path / "log").read_text()
    assert "failing is down" in log and f"{broker_name} has recovered" in log and "Traceback" not in log
    file_contents = (path.read_bytes() for path in tmp_path.iterdir() if path.suffix in ("", ".jsonl", ".mp4"))
    assert not any(PASSWORD.encode() in content for content in (responses, *file_contents))


@require_executables("mediamtx", "ffmpeg")
def test_service_ends_recording_but_keeps_results_when_disk_is_temporarily_full(camera_video, exit_stack, tmp_path):
    server = start_server(exit_stack, RtspServer(tmp_path, dict(a=camera_video)))
    port, results_path = find_free_port(), tmp_path / "a.jsonl"
    output_options = "--jsonl", results_path, "--video", tmp_path / "a.mp4", "--web", port
    process = start_service(exit_stack, tmp_path, server.get_url("a"), *output_options)
    wait_until(lambda: results_path.read_text().count("\n") > 40)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (results_path.stat().st_size + 1000, resource.RLIM_INFINITY))
    wait_until(lambda: "a.mp4 ends at" in (tmp_path / "log").read_text())
    wait_until(lambda: fetch_metrics(port)["mmedge_output_waiting", str(results_path)] > 5)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    wait_until(lambda: fetch_metrics(port)["mmedge_output_up", str(results_path)])
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 1
    assert f"Analysed {len(read_jsonl(results_path))} frames" in (tmp_path / "log").read_text()
    with VideoFile(tmp_path / "a.mp4") as recording:
        assert len(list(recording)) > 10
