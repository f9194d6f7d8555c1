"""The manager's own certificate. Clients trust it by its fingerprint, which each token holds."""

import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from treadle.model.tokens import fingerprint_of
from treadle.store.store import Store


def server_context(store: Store) -> tuple[ssl.SSLContext, str]:
    """The context, and its certificate's fingerprint. The first call on a store makes the key."""
    certificate, key = store.fact("tls_certificate"), store.fact("tls_key")
    if certificate is None or key is None:
        certificate, key = _make_certificate()
        with store.transaction():
            store.put_fact("tls_certificate", certificate)
            store.put_fact("tls_key", key)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.num_tickets = 0  # Nobody resumes a session, and a waiting client would take a ticket for its answer.
    with _as_file(certificate) as certificate_file, _as_file(key) as key_file:
        context.load_cert_chain(certificate_file, key_file)
    return context, fingerprint_of(ssl.PEM_cert_to_DER_cert(certificate.decode()))


@contextmanager
def _as_file(content: bytes) -> Iterator[str]:
    """`ssl` loads keys from files only. A pipe leaves nothing on the disk, and works when that is full."""
    reading, writing = os.pipe()
    with open(reading, "rb"):
        with open(writing, "wb") as pipe:
            pipe.write(content)
        yield f"/dev/fd/{reading}"


def _make_certificate() -> tuple[bytes, bytes]:
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Treadle manager")])
    certificate = x509.CertificateBuilder(
        issuer_name=name,
        subject_name=name,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=datetime.now(UTC) - timedelta(days=1),
        not_valid_after=datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC),  # RFC 5280's "no expiry".
    ).sign(key, hashes.SHA256())
    return certificate.public_bytes(Encoding.PEM), key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
