"""Checked, unchangeable settings: the base of model configs, recipes and notebook parameters."""

from typing import Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError


class Settings(BaseModel):
    """A wrong name, type or value raises a one-line `ValueError` with the choices."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise ValueError(" ".join(map(self._explain, error.errors()))) from None

    def replace(self, **changes: Any) -> Self:
        """A checked copy with some values changed."""
        return type(self)(**self.model_dump() | changes)

    @classmethod
    def _explain(cls, error: Any) -> str:
        name = ".".join(map(str, error["loc"]))
        if error["type"] == "extra_forbidden":
            return f"{cls.__name__} has no setting {name!r}. Choose from {', '.join(cls.model_fields)}."
        problem = error["msg"].removeprefix("Value error, ").rstrip(".")
        return f"{name}={error['input']!r}: {problem}." if name else f"{problem}."


def letters_of(choices: str) -> AfterValidator:
    """Checks text such as "JBC": one or more of `choices`, each once. It is put in their order."""

    def check(given: str) -> str:
        ordered = "".join(letter for letter in choices if letter in given)
        if not given or len(ordered) != len(given):
            raise ValueError(f"give any of {', '.join(choices)}, each once")
        return ordered

    return AfterValidator(check)
