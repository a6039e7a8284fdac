"""A place in untrusted text."""

from msgspec import Struct

from agentguard.types import Source

SIZE = 2048
CONTEXT = 80


class Passage(Struct, frozen=True, gc=False):
    message: int
    text: str
    start: int
    end: int
    decoded: str = ""

    @classmethod
    def whole(cls, message: int, text: str) -> "Passage":
        return cls(message, text, 0, min(len(text), 2 * SIZE))

    def source(self, needle: str = "") -> Source:
        """The place of `needle`, which is in lower case, or else of the passage."""
        text, start, end = self.text, self.start, self.end
        if needle and not self.decoded:
            at = text.find(needle, start, end)
            if at < 0 and (at := text[start:end].lower().find(needle)) >= 0:
                at += start
            if at >= 0:
                start, end = at, at + len(needle)
        before, after = text[start - CONTEXT if start > CONTEXT else 0 : start], text[end : end + CONTEXT]
        return Source(self.message, start, end, before, text[start:end][:400], after)
