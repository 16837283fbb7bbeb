"""Loopback stand-ins for the model providers, which refuse what the providers refuse.

One server speaks every API, each from its vendor's module:

    with StandIn(lambda asked: Says("Hello")) as provider:
        os.environ.update(provider.environment())  # Fake keys, and every client's base URL.

The script takes an `Asked`, and returns a text, a `Says`, a `Fails` or a `RawReply`.
`provider.asked` keeps every request, with the reason if it was refused. The rules are those that
the vendors document. No hosted model was run to write them.
"""

from tests.support.model_server import RawReply
from tests.support.providers.exchange import Asked, Call, Fails, Says, Tokens
from tests.support.providers.server import StandIn

__all__ = ["Asked", "Call", "Fails", "RawReply", "Says", "StandIn", "Tokens"]
