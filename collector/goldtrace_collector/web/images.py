"""Finds the images in recorded values, in whichever shape a provider or a framework gave them."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from goldtrace_traces.dialects.values import first

# SVG is left out, because it is a document that can hold script.
_INLINE = re.compile(r"data:image/(png|jpe?g|gif|webp|avif);base64,[A-Za-z0-9+/\s]+={0,2}\s*")
_REMOTE = re.compile(r"https?://\S+")
_IMAGE_PARTS = ("image", "image_url", "input_image")
_MEDIA_KEYS = ("media_type", "mime_type", "mimeType", "mediaType")
_MAX_DEPTH = 8


@dataclass(frozen=True)
class Image:
    address: str

    @property
    def is_inline(self) -> bool:
        """A page only links to an image that is not, since loading it would tell its host."""
        return self.address.startswith("data:")


def as_image(value: Any) -> Image | None:
    """The image that this very value is, if it is one."""
    if isinstance(value, str):
        return Image(value) if _INLINE.fullmatch(value) else None
    if not isinstance(value, dict):
        return None
    holder = first(value, "image_url", "source", "inline_data", "inlineData", default=value)
    fields = holder if isinstance(holder, dict) else {"url": holder}
    held = first(fields, "url", "uri", "image", "data", "base64", "content")
    media = first(fields, *_MEDIA_KEYS)
    has_media = isinstance(media, str) and media.startswith("image/")
    is_part = value.get("type") in _IMAGE_PARTS or value.get("modality") == "image"
    if not isinstance(held, str) or not (is_part or has_media):
        return None
    if _REMOTE.fullmatch(held):
        return Image(held)
    return as_image(held) or as_image(f"data:{media};base64,{held}")


def images_in(value: Any, depth: int = 0) -> Iterator[Image]:
    """Looks into JSON text too, which is how a span's attributes hold messages."""
    if image := as_image(value):
        yield image
        return
    if isinstance(value, str) and value.startswith(("[", "{")) and "image" in value:
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, dict | list) and depth < _MAX_DEPTH:
        for inner in value.values() if isinstance(value, dict) else value:
            yield from images_in(inner, depth + 1)
