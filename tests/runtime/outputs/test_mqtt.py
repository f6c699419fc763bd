"""Denied publishes, protocol fallback, the retained status and TLS, against brokers on the loopback interface."""

import signal

import pytest
from brokers import EVENT_TOPIC, ConfiguredBroker, Subscriber, serve_connections, serve_mqtt311_proxy
from certificates import write_certificates
from commands import capture_cli_error, require_executables
from live_sources import BACKEND_OPTIONS, PASSWORD, start_server
from loopback import MqttBroker, wait_until
from stored_events import CAMERA, make_start_event, open_dispatcher

from mmedge.runtime.outputs.mqtt import BrokerAddress, Publisher
from mmedge.utils.tls import TlsConfig

pytestmark = require_executables("mosquitto")
STATUS_TOPIC = f"{EVENT_TOPIC}/status"


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    return write_certificates(tmp_path_factory.mktemp("certificates"))


def create_publisher(url, camera_names=("door",), **tls_fields):
    return Publisher(BrokerAddress(url), TlsConfig(**tls_fields), camera_names)


def assert_message_arrives(publisher, subscriber):
    wait_until(lambda: publisher.publish_message("{}") or True)
    assert wait_until(subscriber.get_payloads) == [{}]


def test_run_fails_when_broker_denies_publish(camera_streams, exit_stack, tmp_path, capsys):
    broker = start_server(exit_stack, ConfiguredBroker(tmp_path, acl="topic read #"))
    message = capture_cli_error("run", camera_streams[0], *BACKEND_OPTIONS, "--mqtt", f"127.0.0.1:{broker.port}")
    event_count = capsys.readouterr().err.count("Undelivered event")
    assert f"did not receive {event_count} messages: publish to mmedge/events denied (Not authorized)" in message


def test_denied_event_is_published_once_acl_permits_its_topic(exit_stack, tmp_path):
    broker = start_server(exit_stack, ConfiguredBroker(tmp_path, acl="topic read #"))
    subscriber = exit_stack.enter_context(Subscriber(broker))
    url = f"127.0.0.1:{broker.port}"
    with open_dispatcher(CAMERA, lambda dispatcher: dispatcher.add_event_broker(url, TlsConfig())) as dispatcher:
        dispatcher.handle_event(make_start_event())
        wait_until(lambda: "denied" in str(dispatcher.output_statuses[0].error_message))
        broker.acl_path.write_text(f"topic readwrite {EVENT_TOPIC}\n")
        broker.processes[0].send_signal(signal.SIGHUP)
        assert [event["event"] for event in wait_until(subscriber.get_payloads)] == ["start"]


@pytest.mark.parametrize(("sends_connack", "denied_topic"), [(True, None), (False, None), (True, STATUS_TOPIC)])
def test_publisher_falls_back_to_mqtt311(sends_connack, denied_topic, exit_stack, tmp_path):
    broker = start_server(exit_stack, MqttBroker(tmp_path))
    port = exit_stack.enter_context(serve_mqtt311_proxy(broker, sends_connack, denied_topic))
    with Subscriber(broker) as subscriber, create_publisher(f"127.0.0.1:{port}") as publisher:
        assert_message_arrives(publisher, subscriber)


def test_status_is_retained_and_not_changed_by_file_run(exit_stack, tmp_path):
    broker = start_server(exit_stack, MqttBroker(tmp_path))

    def read_retained_status():
        with Subscriber(broker) as subscriber:
            return wait_until(lambda: subscriber.get_payloads(STATUS_TOPIC))[0]

    with create_publisher(url := f"127.0.0.1:{broker.port}") as publisher, create_publisher(url, []) as file_publisher:
        wait_until(lambda: publisher.publish_message("{}") or file_publisher.publish_message("{}") or True)
        file_publisher.__exit__()
        assert read_retained_status() == dict(status="online", cameras=["door"])
    wait_until(lambda: read_retained_status()["status"] == "offline")


@pytest.mark.parametrize("setting", ["ca_file", "fingerprint"])
def test_publisher_connects_to_trusted_broker(setting, certificates, exit_stack, tmp_path):
    broker = start_server(exit_stack, ConfiguredBroker(tmp_path, certificate=certificates.trusted))
    value = str(certificates.ca_file) if setting == "ca_file" else certificates.trusted.fingerprint
    with (
        Subscriber(broker, certificates.ca_file) as subscriber,
        create_publisher(f"mqtts://me:{PASSWORD}@127.0.0.1:{broker.port}", **{setting: value}) as publisher,
    ):
        assert_message_arrives(publisher, subscriber)


@pytest.mark.parametrize(
    ("certificate_name", "setting"),
    [("trusted", None), ("unknown", "ca_file"), ("wrong_host", "ca_file"), ("unknown", "fingerprint")],
)
def test_publisher_sends_nothing_to_untrusted_broker(certificate_name, setting, certificates):
    certificate, received_data = getattr(certificates, certificate_name), []
    values = dict(ca_file=str(certificates.ca_file), fingerprint=certificates.trusted.fingerprint)

    def record_data(connection):
        with certificate.create_server_context().wrap_socket(connection, server_side=True) as tls_socket:
            received_data.append(tls_socket.recv(65536))

    def get_certificate_error():
        with pytest.raises(OSError) as error_info:
            publisher.publish_message("{}")
        return certificate.fingerprint in (message := str(error_info.value)) and message

    tls_fields = {setting: values[setting]} if setting else {}
    with (
        serve_connections(record_data) as port,
        create_publisher(f"mqtts://me:{PASSWORD}@127.0.0.1:{port}", **tls_fields) as publisher,
    ):
        message = wait_until(get_certificate_error)
    assert "is not trusted" in message and "mqtt_tls" in message and PASSWORD not in message
    assert not any(received_data)
