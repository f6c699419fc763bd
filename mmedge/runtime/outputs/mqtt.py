"""Publishes events to an MQTT broker with at-least-once delivery, and a retained status with a last will."""

import json
import logging
import socket
import ssl
import threading
import uuid
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode

from mmedge.utils.errors import MMEdgeError
from mmedge.utils.tls import TlsConfig, create_ssl_context, describe_certificate_error

_log = logging.getLogger("mmedge")
_DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883}
_DEFAULT_TOPIC = "mmedge/events"
_MAX_TOPIC_BYTES = 65_000
_ACK_TIMEOUT_SECONDS = 2
_KEEPALIVE_SECONDS = 10
_RECONNECT_INTERVAL_SECONDS = 1
_STATUS_INTERVAL_SECONDS = 30  # the last will of an earlier connection can replace the current status


class BrokerAddress:
    def __init__(self, address: str) -> None:
        try:
            url = urlsplit(address if "://" in address else f"mqtt://{address}")
            default_port = _DEFAULT_PORTS[url.scheme]
            self.host, self.port = url.hostname or "", url.port or default_port
            self.topic = unquote(url.path.removeprefix("/")) or _DEFAULT_TOPIC
            is_valid_topic = not set(self.topic) & set("+#@\0") and len(self.topic.encode()) <= _MAX_TOPIC_BYTES
            if not self.host.encode("idna") or not is_valid_topic or url.query or "#" in address:
                raise ValueError
        except (KeyError, ValueError):
            raise MMEdgeError(
                "The `mqtt` URL must match mqtt[s]://[USER:PASSWORD@]HOST[:PORT][/TOPIC], with no wildcard. "
                "In a password, write / as %2F, ? as %3F and # as %23."
            ) from None
        self.uses_tls = url.scheme == "mqtts"
        self.username, self.password = unquote(url.username or ""), unquote(url.password or "")
        self.url = f"{url.scheme}://{self.host}:{self.port}/{self.topic}"  # without the credentials


class _Responses:
    """The broker's responses on one connection. It has no reference to the client, whose sockets close with it."""

    def __init__(self) -> None:
        self.condition = threading.Condition()
        self.connect_reason: ReasonCode | None = None
        self.publish_reasons: dict[int, ReasonCode] = {}  # by message id
        self.is_disconnected = False

    def handle_connect_ack(self, client: Client, user_data: Any, flags: Any, reason: ReasonCode, *_: Any) -> None:
        with self.condition:
            self.connect_reason = reason
            self.condition.notify_all()

    def handle_publish_ack(self, client: Client, user_data: Any, message_id: int, reason: ReasonCode, *_: Any) -> None:
        with self.condition:
            self.publish_reasons[message_id] = reason
            self.condition.notify_all()

    def handle_disconnect(self, *_: Any) -> None:
        with self.condition:
            self.is_disconnected = True
            self.condition.notify_all()


class _ProtocolRejectedError(ConnectionError):
    """The broker refused the protocol version, or disconnected without an answer."""


class _Connection:
    """A single connection, which does not reconnect. Methods raise OSError."""

    def __init__(
        self,
        address: BrokerAddress,
        ssl_context: ssl.SSLContext | None,
        protocol: MQTTProtocolVersion,
        last_will: tuple[str, str] | None,
    ) -> None:
        self.has_last_will = last_will is not None
        self._responses = responses = _Responses()
        self._message_ids: dict[tuple[str, str], int] = {}  # of unacknowledged messages, by topic and payload
        client_id = f"mmedge{uuid.uuid4().hex[:16]}"
        self._client = client = Client(
            CallbackAPIVersion.VERSION2, client_id, protocol=protocol, reconnect_on_failure=False
        )
        client.on_connect, client.on_publish = responses.handle_connect_ack, responses.handle_publish_ack
        client.on_disconnect = responses.handle_disconnect
        if address.username:
            client.username_pw_set(address.username, address.password)
        if ssl_context:
            client.tls_set_context(ssl_context)
        if last_will:
            client.will_set(*last_will, qos=1, retain=True)
        client.connect(address.host, address.port, _KEEPALIVE_SECONDS)
        client.loop_start()
        with responses.condition:
            responses.condition.wait_for(
                lambda: responses.connect_reason is not None or responses.is_disconnected, _KEEPALIVE_SECONDS
            )
        if (reason := responses.connect_reason) is not None and not reason.is_failure:
            return
        self.close()
        if reason is None:
            raise _ProtocolRejectedError("the connection closed without an answer")
        error_type = _ProtocolRejectedError if reason == "Unsupported protocol version" else PermissionError
        raise error_type(f"connection refused ({reason})")

    def publish_message(self, topic: str, payload: str, retain: bool = False) -> ReasonCode:
        """Return the broker's reason code. After a TimeoutError, the same call waits again without a second publish."""
        responses, key = self._responses, (topic, payload)
        if key not in self._message_ids:
            self._message_ids[key] = self._client.publish(topic, payload, qos=1, retain=retain).mid
        message_id = self._message_ids[key]
        with responses.condition:
            if not responses.condition.wait_for(
                lambda: message_id in responses.publish_reasons or responses.is_disconnected, _ACK_TIMEOUT_SECONDS
            ):
                raise TimeoutError("acknowledgement timed out")
            del self._message_ids[key]
            if message_id not in responses.publish_reasons:
                raise ConnectionResetError("not connected")
            return responses.publish_reasons.pop(message_id)

    def wait_for_disconnect(self, timeout_seconds: float) -> bool:
        with self._responses.condition:
            return self._responses.condition.wait_for(lambda: self._responses.is_disconnected, timeout_seconds)

    def close(self) -> None:
        """Disconnect. The broker then discards the last will."""
        if not self._responses.is_disconnected:
            self._client.disconnect()
            self.wait_for_disconnect(_ACK_TIMEOUT_SECONDS)


class Publisher:
    """Maintains a connection while it is entered. It uses MQTT 5, which reports a denied publish, or else MQTT 3.1.1.

    A run without `camera_names` has a separate status topic, so that its end does not mark a service as offline.
    """

    def __init__(self, address: BrokerAddress, tls: TlsConfig, camera_names: Sequence[str]) -> None:
        self.name = f"The broker {address.host}:{address.port}"
        self._address, self._camera_names = address, camera_names
        self._ssl_context = create_ssl_context(tls) if address.uses_tls else None
        self._status_topic = f"{address.topic}/status" if camera_names else f"{address.topic}/status/files"
        self._connection: _Connection | None = None
        self._error_message = "not connected"
        self._has_used_mqtt5 = False
        self._first_attempt_done, self._closed = threading.Event(), threading.Event()
        self._status_lock = threading.Lock()  # orders "online" before "offline"

    def __enter__(self) -> Self:
        threading.Thread(target=self._run_connection_loop, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        with self._status_lock:
            if connection := self._connection:
                self._publish_status(connection, "offline")
                connection.close()

    def publish_message(self, message: str) -> None:
        """Publish `message`. Raise OSError unless the broker accepts it."""
        self._first_attempt_done.wait(_ACK_TIMEOUT_SECONDS)
        if not (connection := self._connection):
            raise OSError(self._error_message)
        if (reason := connection.publish_message(self._address.topic, message)).is_failure:
            raise PermissionError(f"publish to {self._address.topic} denied ({reason})")

    def _run_connection_loop(self) -> None:
        while not self._closed.is_set():
            try:
                connection = self._connect_with_status()
            except OSError as error:
                self._error_message = self._describe_error(error)
                self._first_attempt_done.set()
            else:
                self._maintain_connection(connection)
            self._closed.wait(_RECONNECT_INTERVAL_SECONDS)

    def _maintain_connection(self, connection: _Connection) -> None:
        with self._status_lock:
            if self._closed.is_set():
                self._publish_status(connection, "offline")
                connection.close()
                return
            self._connection, self._error_message = connection, "not connected"
        self._first_attempt_done.set()
        while not connection.wait_for_disconnect(_STATUS_INTERVAL_SECONDS):
            with self._status_lock:
                if self._closed.is_set():
                    return
                self._publish_status(connection, "online")
        self._connection = None

    def _connect_with_status(self) -> _Connection:
        """Omit the status if the broker refuses or closes a connection that has one, as some do for a denied topic."""
        try:
            connection = self._connect_with_best_protocol((self._status_topic, self._format_status("offline")))
        except (PermissionError, _ProtocolRejectedError):
            pass
        else:
            self._publish_status(connection, "online")
            if not connection.wait_for_disconnect(0):
                return connection
        connection = self._connect_with_best_protocol(None)
        _log.warning("%s does not accept a retained status on %s.", self.name, self._status_topic)
        return connection

    def _connect_with_best_protocol(self, last_will: tuple[str, str] | None) -> _Connection:
        try:
            connection = _Connection(self._address, self._ssl_context, MQTTv5, last_will)
        except _ProtocolRejectedError:
            if self._has_used_mqtt5:  # the broker is restarting
                raise
            return _Connection(self._address, self._ssl_context, MQTTv311, last_will)
        self._has_used_mqtt5 = True
        return connection

    def _format_status(self, status: str) -> str:
        return json.dumps(dict(status=status, cameras=self._camera_names))

    def _publish_status(self, connection: _Connection, status: str) -> None:
        if connection.has_last_will:
            with suppress(OSError):
                connection.publish_message(self._status_topic, self._format_status(status), retain=True)

    def _describe_error(self, error: OSError) -> str:
        if not isinstance(error, ssl.SSLCertVerificationError):
            return error.strerror or str(error)
        peer = self._address.host, self._address.port
        return describe_certificate_error(
            error, self._address.host, lambda: socket.create_connection(peer, _ACK_TIMEOUT_SECONDS), "mqtt_tls"
        )
