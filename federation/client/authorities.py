"""Which certificate authorities an outgoing request trusts: the system's, and a company's own."""

import os
import ssl
from pathlib import Path

from federation.core.errors import Code, TidingsError


def ca_bundle() -> str | None:
    """Return the file of authorities that curl is told to trust, unless OpenSSL reads that one by itself."""
    bundle = os.environ.get("CURL_CA_BUNDLE")
    return bundle if bundle and bundle != os.environ.get("SSL_CERT_FILE") else None


def trusting(ca_file: Path | None, certificates: bytes | None, bundle: str | None) -> ssl.SSLContext:
    """Make a context that trusts these besides the system's, which `SSL_CERT_FILE` and `SSL_CERT_DIR` replace."""
    context = ssl.create_default_context()
    pem = certificates.decode("ascii", "ignore") if certificates else None
    for setting, file, text in (("ca_file", ca_file, pem), ("CURL_CA_BUNDLE", bundle, None)):
        try:
            if file or text:
                context.load_verify_locations(file, cadata=text)
        except OSError:
            raise TidingsError(Code.TLS_FAILED, f"The {setting} {file} is missing, or holds no certificate.") from None
    return context
