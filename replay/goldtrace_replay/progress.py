"""How a run tells whoever is waiting how far it has come."""


class Progress:
    """Silent. A command overrides what it shows."""

    def say(self, message: str) -> None:
        pass

    def expect(self, attempts: int) -> None:
        """This many more are about to be made."""

    def advance(self) -> None:
        pass
