"""Which runs the server holds, and what people decided about their outputs."""

from collections import Counter, defaultdict

from goldtrace_collector.log.ledger import Decision, Stamp, View
from goldtrace_schemas.errors import ConflictError
from goldtrace_schemas.run import RunListing
from goldtrace_schemas.sign_off import SignOff


class RunPushed(Decision):
    kind = "run.pushed.v1"

    listing: RunListing
    content: str


class RunRewritten(Decision):
    """Cases were erased from the run, which is the only way that a stored one changes."""

    kind = "run.rewritten.v1"

    run_id: str
    before: str
    after: str


class Runs(View):
    decisions = (RunPushed, RunRewritten)

    def __init__(self) -> None:
        self.by_id: dict[str, RunPushed] = {}  # as first pushed
        self.content: dict[str, str] = {}  # as it is now, by id
        self.rewrites: Counter[str] = Counter()
        self.superseded: set[str] = set()  # content that is to be erased

    def apply(self, decision: Decision, stamp: Stamp) -> None:
        match decision:
            case RunPushed():
                self.refuse_rival(decision)
                self.by_id.setdefault(decision.listing.id, decision)
                self.content.setdefault(decision.listing.id, decision.content)
            case RunRewritten() if self.content[decision.run_id] == decision.before:
                self.content[decision.run_id] = decision.after
                self.rewrites[decision.run_id] += 1
                self.superseded.add(decision.before)
            case RunRewritten() if self.content[decision.run_id] != decision.after:
                # Another rewrite came first, and this one still has the cases that it took.
                self.superseded.add(decision.after)

    def refuse_rival(self, pushed: RunPushed) -> None:
        if self.by_id.get(pushed.listing.id, pushed).content != pushed.content:
            raise ConflictError(
                f"The server holds another run with the id {pushed.listing.id}, and a stored run "
                "never changes. Run `goldtrace replay` again to make a new one."
            )


class SignedOff(Decision):
    kind = "run.signed_off.v1"

    sign_offs: list[SignOff]  # without their note
    note_content: str | None = None


class SignOffs(View):
    """Each reviewer's latest decision on a case and a candidate, with its note's hash."""

    decisions = (SignedOff,)

    def __init__(self) -> None:
        self.latest: dict[tuple[str, str, str, str], tuple[SignOff, str | None]] = {}
        self.replaced: list[tuple[SignOff, str | None]] = []  # oldest first
        # Every note ever given, by run and case.
        self.notes: dict[tuple[str | None, str], list[str]] = defaultdict(list)

    def apply(self, decision: Decision, stamp: Stamp) -> None:
        assert isinstance(decision, SignedOff)
        for given in decision.sign_offs:
            key = (given.fingerprint, given.case_id, given.case_fingerprint, given.reviewer)
            if key in self.latest:
                self.replaced.append(self.latest[key])
            self.latest[key] = (given, decision.note_content)
            if decision.note_content:
                self.notes[given.run_id, given.case_id].append(decision.note_content)
