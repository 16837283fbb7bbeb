"""What differs between two prompt candidates: the prompt's paragraphs, the model, each setting."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from goldtrace_replay.candidates.prompts.executor import chosen_call, read_prompt
from goldtrace_replay.candidates.prompts.recorded import instructions_of
from goldtrace_replay.candidates.settings import PromptCandidate, reference_of
from goldtrace_replay.explaining.edits import Change, Edit, TextChange, Version, key_edit
from goldtrace_replay.explaining.experiments import Subset
from goldtrace_schemas.case import Case

_MODEL_KEYS = {"model", "provider", "base_url", "api_key_env"}  # They only make sense together.
_AS_RECORDED = "(as recorded)"


class Prompted(NamedTuple):
    spec: PromptCandidate
    text: str | None  # None keeps each case's recorded prompt

    @classmethod
    def read(cls, spec: PromptCandidate, base_dir: Path) -> "Prompted":
        if not spec.prompt:
            return cls(spec, None)
        read_prompt(base_dir, spec.prompt, reference_of(spec))  # This words any error.
        # Unlike the text that is sent, this keeps its blank lines, so that line numbers hold.
        return cls(spec, (base_dir / spec.prompt).read_text(encoding="utf-8-sig"))


def as_recorded(spec: PromptCandidate) -> Prompted:
    """Give the recorded prompt, model and settings, sent to the suite's own endpoint."""
    kept = {"call"} | (_MODEL_KEYS - {"model"} if spec.base_url or not spec.model else set())
    return Prompted(PromptCandidate.model_validate(spec.model_dump(include=kept)), None)


class PromptChange(Change):
    def __init__(
        self, since: str, source: str, old: Prompted, new: Prompted, cases: Sequence[Case]
    ) -> None:
        super().__init__(since)
        self._old, self._new = old, new
        calls = [chosen_call(case, new.spec) for case in cases]
        recorded = {instructions_of(call) or "" for call in calls}
        shared = recorded.pop() if len(recorded) == 1 else None
        before, after = (shared if side.text is None else side.text for side in (old, new))
        file = new.spec.prompt or old.spec.prompt or source
        self._text = None
        if before is not None and after is not None:
            self._text = TextChange(file, _tidy(before), _tidy(after), prose=True)
            self.edits += self._text.edits
        elif before != after:
            self.edits.append(Edit(file, None, "The prompt was replaced."))
            self.notes.append(
                "The recorded prompts differ between cases, so the prompt is one edit."
            )
        self._prompt_edits = frozenset(range(len(self.edits)))
        self._model_edit: int | None = None
        recorded_models = {call.model for call in calls}
        models = [
            side.spec.model or ", ".join(sorted(map(str, recorded_models))) for side in (old, new)
        ]
        routes = [side.spec.model_dump(include=_MODEL_KEYS - {"model"}) for side in (old, new)]
        if models[0] != models[1] or routes[0] != routes[1]:
            self._model_edit = len(self.edits)
            if models[0] == models[1]:
                models = [f"{models[0]} {json.dumps(route)}" for route in routes]
            self.edits.append(key_edit(source, "model", *models))
        self._setting_edits: dict[str, int] = {}
        settings = old.spec.given_settings, new.spec.given_settings
        for name in sorted({*settings[0], *settings[1]}):
            values = [json.dumps(each[name]) if name in each else _AS_RECORDED for each in settings]
            if values[0] != values[1]:
                self._setting_edits[name] = len(self.edits)
                self.edits.append(key_edit(source, name, *values))

    @contextmanager
    def version(self, subset: Subset) -> Iterator[Version]:
        old, new = self._old.spec, self._new.spec
        keys: dict[str, Any] = {"call": new.call}
        keys |= (new if self._model_edit in subset else old).model_dump(include=_MODEL_KEYS)
        settings = old.given_settings
        for name, place in self._setting_edits.items():
            if place in subset:
                settings.pop(name, None)
                settings |= {key: value for key, value in new.given_settings.items() if key == name}
        keys["settings"] = settings or None
        with tempfile.TemporaryDirectory(prefix="goldtrace-prompt-") as folder:
            if (text := self._prompt(subset & self._prompt_edits)) is not None:
                keys["prompt"] = f"{folder}/prompt.txt"
                Path(keys["prompt"]).write_text(text, encoding="utf-8", errors="replace")
            yield Version(PromptCandidate.model_validate(keys))

    def _prompt(self, places: Subset) -> str | None:
        if not places:
            return self._old.text
        if self._text is None or places == self._prompt_edits:
            return self._new.text
        return self._text.text_with(places)


def _tidy(text: str) -> str:
    """End the text with one line break, so that its last line compares like any other."""
    return text.replace("\r\n", "\n").rstrip() + "\n" if text.strip() else ""
