"""The TLS settings of a camera or broker, and the verification of its certificate."""

import hashlib
import re
import socket
import ssl
from collections.abc import Callable

import msgspec
from msgspec.structs import force_setattr

from mmedge.utils.errors import MMEdgeError


class TlsConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """By default, the certificate must name the host and chain to one of the system's certificate authorities."""

    ca_file: str | None = None  # PEM; replaces the system's certificate authorities
    fingerprint: str | None = None  # the SHA-256 of the only certificate to accept, whatever its issuer, host and dates
    verify: bool = True

    def __post_init__(self) -> None:
        if (self.ca_file is not None) + (self.fingerprint is not None) + (not self.verify) > 1:
            raise ValueError("Set only one of `ca_file`, `fingerprint` and `verify: false`")
        if self.ca_file == "":
            raise ValueError("`ca_file` is empty")
        if self.fingerprint is not None:
            force_setattr(self, "fingerprint", digits := self.fingerprint.replace(":", "").lower())
            if not re.fullmatch("[0-9a-f]{64}", digits):
                raise ValueError("`fingerprint` must be a SHA-256 digest of 64 hexadecimal digits")


def create_ssl_context(config: TlsConfig) -> ssl.SSLContext:
    """Return a client context whose sockets raise `ssl.SSLCertVerificationError` in an untrusted peer's handshake."""
    try:
        context = ssl.create_default_context(cafile=config.ca_file)
    except (OSError, ValueError) as error:
        is_unreadable = isinstance(error, OSError) and not isinstance(error, ssl.SSLError)
        reason = getattr(error, "strerror", None) if is_unreadable else "It is not a PEM file of certificates"
        raise MMEdgeError(f"Cannot read the `ca_file` {config.ca_file}: {reason}.") from None
    # The defaults depend on the Python version. Strict mode rejects many private authorities for missing extensions.
    context.verify_flags = context.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    if config.fingerprint or not config.verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    if config.fingerprint:

        class PinnedSocket(ssl.SSLSocket):
            def do_handshake(self, block: bool = False) -> None:
                super().do_handshake(block)
                if _compute_fingerprint(self) != config.fingerprint:
                    error = ssl.SSLCertVerificationError(ssl.SSL_ERROR_SSL, "certificate verify failed")
                    error.verify_message = "it does not match `fingerprint`"
                    self.close()
                    raise error

        context.sslsocket_class = PinnedSocket
    return context


def describe_certificate_error(
    error: ssl.SSLCertVerificationError, host: str, connect: Callable[[], socket.socket], setting: str = "tls"
) -> str:
    """Return the cause of `error` and how to trust `host` with the site's `setting`, without a final period.

    `connect` opens another TCP connection to the peer, which only reads its certificate.
    """
    try:
        with (
            connect() as connection,
            create_ssl_context(TlsConfig(verify=False)).wrap_socket(connection, server_hostname=host) as tls_socket,
        ):
            fingerprint = _compute_fingerprint(tls_socket)
    except OSError:
        fingerprint = "SHA256"
    return (
        f"the TLS certificate of {host} is not trusted ({error.verify_message.rstrip('.')}). "
        f"If it is the right one, set `{setting}: {{fingerprint: {fingerprint}}}` or `{setting}: {{ca_file: FILE}}` "
        f"in the site file. `{setting}: {{verify: false}}` accepts any peer"
    )


def _compute_fingerprint(tls_socket: ssl.SSLSocket) -> str:
    return hashlib.sha256(tls_socket.getpeercert(binary_form=True) or b"").hexdigest()
