"""What an ONNX model says about itself. Programs keep labels and character lists there."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any


@dataclass(frozen=True)
class ModelMetadata:
    """The defaults describe a model that says nothing, and libraries that do not record it."""

    producer_name: str = ""
    graph_name: str = ""
    domain: str = ""
    description: str = ""  # The model's `doc_string`.
    graph_description: str = ""
    version: int = 0  # Its `model_version`.
    properties: Mapping[str, str] = field(default_factory=dict, hash=False)  # `metadata_props`

    @classmethod
    def parse(cls, stored: dict[str, Any]) -> "ModelMetadata":
        """Reads the metadata as JSON holds it."""
        return cls(**{f.name: stored[f.name] for f in fields(cls) if f.name in stored})
