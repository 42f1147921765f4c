"""What the typed parts of a scenario share."""

import dataclasses
from typing import Any, ClassVar

from ._objects import Json, plain


@dataclasses.dataclass(repr=False, slots=True)
class Section:
    _key: ClassVar[str]

    def to_dict(self) -> Json:
        """The keys that are stated, as a scenario's file has them."""
        data: Json = plain(self._stated())
        return data

    def _stated(self) -> Json:
        stated: dict[str, Any] = {}
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if isinstance(value, Section):
                value = value._stated() or None
            if value is not None:
                stated[field.name] = value
        overrides: Json = stated.pop("overrides", {})
        return stated | overrides

    def _as_scenario(self) -> Json:
        return {self._key: self._stated()} if self._key else self._stated()

    def __repr__(self) -> str:
        values = ((field.name, getattr(self, field.name)) for field in dataclasses.fields(self))
        stated = ", ".join(
            f"{name}={value!r}"
            for name, value in values
            if (value._stated() if isinstance(value, Section) else value is not None)
        )
        return f"{type(self).__name__}({stated})"
