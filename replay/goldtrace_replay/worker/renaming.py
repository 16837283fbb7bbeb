"""The fresh id under which a conversation is played, and the recorded id that it stands for."""

from typing import Any, NamedTuple


class Renaming(NamedTuple):
    fresh: str | int
    recorded: str | int

    def undo(self, value: Any) -> Any:
        """Copy a JSON value with the recorded id wherever the fresh one stands, even in a text."""
        if isinstance(value, str):
            return value.replace(str(self.fresh), str(self.recorded))
        if isinstance(value, dict):
            return {self.undo(key): self.undo(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.undo(item) for item in value]
        if type(value) is int and str(self.fresh).isdecimal() and value == int(self.fresh):
            return int(self.recorded)
        return value
