"""A stand-in for your workflow, so that the suite runs at once. It calls no model."""

import goldtrace

CUES = {
    "support": ["password", "error", "invoice"],
    "sales": ["quote", "price", "buy"],
}


@goldtrace.workflow(version="v1")
def classify(message: str) -> dict[str, str]:
    for label, cues in CUES.items():
        for cue in cues:
            if cue in message.lower():
                return {"label": label, "reason": f"It mentions {cue}."}
    return {"label": "other", "reason": "It asks for nothing."}
