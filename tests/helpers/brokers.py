"""Variants of an MQTT broker on the loopback interface, and a subscriber."""

import getpass
import json
import select
import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

from loopback import MqttBroker, wait_until
from paho.mqtt.client import CallbackAPIVersion, Client

EVENT_TOPIC = "mmedge/events"
_UNSUPPORTED_VERSION_CONNACK = bytes([0x20, 2, 0, 1])


class ConfiguredBroker(MqttBroker):
    """mosquitto with the access control list `acl` for anonymous clients, or with the TLS `certificate`."""

    def __init__(self, config_directory, acl=None, certificate=None):
        super().__init__(config_directory)
        self.acl_path = config_directory / f"mosquitto-{self.port}.acl"
        lines = [f"user {getpass.getuser()}"]  # root would otherwise switch to a user who cannot read the files
        if acl:
            self.acl_path.write_text(f"{acl}\n")
            lines.append(f"acl_file {self.acl_path}")
        if certificate:
            lines += [f"certfile {certificate.certificate_file}", f"keyfile {certificate.key_file}"]
        with self._config_path.open("a") as file:
            file.writelines(f"{line}\n" for line in lines)


@contextmanager
def serve_connections(handle_connection):
    """Call `handle_connection` with each accepted socket, on its own thread. Yield the port."""

    class Handler(BaseRequestHandler):
        def handle(self):
            with suppress(OSError):
                handle_connection(self.request)

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def serve_mqtt311_proxy(broker, sends_connack=True, denied_topic=None):
    """Restrict `broker` to MQTT 3.1.1. The proxy closes a connection that publishes to `denied_topic`."""

    def handle_connection(client):
        packet = client.recv(65536)
        if packet.partition(b"MQTT")[2][:1] != b"\x04":
            client.sendall(_UNSUPPORTED_VERSION_CONNACK if sends_connack else b"")
            return
        with socket.create_connection(("127.0.0.1", broker.port)) as upstream:
            upstream.sendall(packet)
            while True:
                for sender in select.select([client, upstream], [], [])[0]:
                    if not (packet := sender.recv(65536)) or (denied_topic and denied_topic.encode() in packet):
                        return
                    (upstream if sender is client else client).sendall(packet)

    return serve_connections(handle_connection)


class Subscriber:
    """Collects the messages of all topics while it is entered."""

    def __init__(self, broker, ca_file=None):
        self.messages = []
        self._port, self._client = broker.port, Client(CallbackAPIVersion.VERSION2)
        if ca_file:
            self._client.tls_set(str(ca_file))

    def __enter__(self):
        is_subscribed, messages = threading.Event(), self.messages
        self._client.on_message = lambda client, user_data, message: messages.append(message)
        self._client.on_subscribe = lambda *arguments: is_subscribed.set()
        self._client.connect("127.0.0.1", self._port)
        self._client.subscribe("#", qos=1)
        self._client.loop_start()
        wait_until(is_subscribed.is_set)
        return self

    def __exit__(self, *exception_info):
        self._client.disconnect()
        self._client.loop_stop()

    def get_payloads(self, topic=EVENT_TOPIC):
        return [json.loads(message.payload) for message in list(self.messages) if message.topic == topic]

    def wait_for_earlier_messages(self):
        marker_count = len(self.get_payloads("marker"))
        self._client.publish("marker", "{}", qos=1)
        wait_until(lambda: len(self.get_payloads("marker")) > marker_count)
