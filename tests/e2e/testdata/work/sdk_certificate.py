"""Signs a client certificate as the CodeFlare SDK does: an RSA key, a fixed issuer name and no key identifiers."""
import datetime
import pathlib
import sys

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

folder = pathlib.Path(sys.argv[1])
ca_key = serialization.load_pem_private_key((folder / "ca.key").read_bytes(), None)
key = rsa.generate_private_key(65537, 2048)
now = datetime.datetime.now(datetime.timezone.utc)
certificate = x509.CertificateBuilder(
    issuer_name=x509.Name.from_rfc4514_string("CN=root-ca"),
    subject_name=x509.Name.from_rfc4514_string("CN=local"),
    public_key=key.public_key(),
    serial_number=x509.random_serial_number(),
    not_valid_before=now - datetime.timedelta(days=1),
    not_valid_after=now + datetime.timedelta(days=30),
).add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), False).sign(ca_key, hashes.SHA256())

pem = serialization.Encoding.PEM
(folder / "tls.crt").write_bytes(certificate.public_bytes(pem))
(folder / "tls.key").write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
