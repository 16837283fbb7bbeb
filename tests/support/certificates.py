import shutil
import subprocess

from tests.support.requirements import missing


def loopback_certificate(directory, *hosts):
    """Returns the paths of a self-signed certificate for 127.0.0.1 and `hosts`, and of its key."""
    if not shutil.which("openssl"):
        missing("TLS tests need openssl")
    certificate, key = directory / "certificate.pem", directory / "key.pem"
    request = "openssl req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    names = "-subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1"
    names += "".join(f",DNS:{host}" for host in hosts)
    subprocess.run(
        [*request.split(), *names.split(), "-out", certificate, "-keyout", key],
        check=True,
        capture_output=True,
    )
    return certificate, key
