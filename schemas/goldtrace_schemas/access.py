"""How a caller says who it is, which the client and the collector must agree on."""

import hmac
import ipaddress
from functools import lru_cache

PROJECT_HEADER = "Goldtrace-Project"
OWNER_HEADER = "Goldtrace-Owner"
# A server keeps its owner key in this file of the home, which no other user may read.
OWNER_KEY_FILE = "server.key"


@lru_cache(maxsize=64)
def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def owner_proof(owner_key: str, challenge: str) -> str:
    return hmac.new(owner_key.encode(), challenge.encode(), "sha256").hexdigest()
