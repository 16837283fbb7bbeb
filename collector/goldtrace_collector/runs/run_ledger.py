"""Which runs the server holds, and what people decided about their outputs."""

from goldtrace_collector.ledger import Decision, Stamp, View
from goldtrace_schemas.errors import ConflictError
from goldtrace_schemas.run import RunListing
from goldtrace_schemas.sign_off import SignOff


class RunPushed(Decision):
    kind = "run_pushed"

    listing: RunListing
    content: str


class Runs(View):
    decisions = (RunPushed,)

    def __init__(self) -> None:
        self.by_id: dict[str, RunPushed] = {}

    def apply(self, decision: Decision, stamp: Stamp) -> None:
        assert isinstance(decision, RunPushed)
        self.refuse_rival(decision)
        self.by_id.setdefault(decision.listing.id, decision)

    def refuse_rival(self, pushed: RunPushed) -> None:
        if self.by_id.get(pushed.listing.id, pushed).content != pushed.content:
            raise ConflictError(
                f"The server holds another run with the id {pushed.listing.id}, and a stored run "
                "never changes. Run `goldtrace replay` again to make a new one."
            )


class SignedOff(Decision):
    kind = "signed_off"

    sign_offs: list[SignOff]  # without their note
    note_content: str | None = None


class SignOffs(View):
    """Each reviewer's latest decision on a case and a candidate, with its note's hash."""

    decisions = (SignedOff,)

    def __init__(self) -> None:
        self.latest: dict[tuple[str, str, str, str], tuple[SignOff, str | None]] = {}

    def apply(self, decision: Decision, stamp: Stamp) -> None:
        assert isinstance(decision, SignedOff)
        for given in decision.sign_offs:
            key = (given.fingerprint, given.case_id, given.case_fingerprint, given.reviewer)
            self.latest[key] = (given, decision.note_content)
