"""A certificate authority, and trusted and untrusted certificates for servers on the loopback interface."""

import hashlib
import ssl
from pathlib import Path
from typing import NamedTuple

import trustme


class ServerCertificate(NamedTuple):
    certificate_file: Path
    key_file: Path
    fingerprint: str  # SHA-256, hexadecimal

    def create_server_context(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate_file, self.key_file)
        return context


class Certificates(NamedTuple):
    ca_file: Path
    trusted: ServerCertificate  # issued by `ca_file` for 127.0.0.1 and localhost
    unknown: ServerCertificate  # issued by another authority for the same hosts
    wrong_host: ServerCertificate  # issued by `ca_file` for another host


def write_certificates(directory):
    def issue_certificate(name, issuer, *hosts):
        issued = issuer.issue_cert(*hosts)
        certificate_file, key_file = directory / f"{name}.crt", directory / f"{name}.key"
        issued.cert_chain_pems[0].write_to_path(certificate_file)
        issued.private_key_pem.write_to_path(key_file)
        fingerprint = hashlib.sha256(ssl.PEM_cert_to_DER_cert(certificate_file.read_text())).hexdigest()
        return ServerCertificate(certificate_file, key_file, fingerprint)

    authority, ca_file = trustme.CA(), directory / "ca.crt"
    authority.cert_pem.write_to_path(ca_file)
    return Certificates(
        ca_file,
        issue_certificate("trusted", authority, "127.0.0.1", "localhost"),
        issue_certificate("unknown", trustme.CA(), "127.0.0.1", "localhost"),
        issue_certificate("wrong_host", authority, "camera.invalid"),
    )
