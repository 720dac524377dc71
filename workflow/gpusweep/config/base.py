"""What every section of the config has in common."""

from pydantic import BaseModel, ConfigDict

Value = bool | int | float | str


class Section(BaseModel):
    """Refuses unknown keys. A field's docstring is its entry in the config reference."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,  # Else each section is compiled alone, and again inside its parent.
        use_attribute_docstrings=True,
        allow_inf_nan=False,
    )
