"""Building blocks of these stubs, which give TVM's functions our opaque result types."""

from typing import Generic, TypeVar

_Result = TypeVar("_Result")

class Returning(Generic[_Result]):
    """A function with this result, or a namespace of such functions."""

    def __call__(self, *args: object, **kwargs: object) -> _Result: ...
    def __getattr__(self, name: str) -> Returning[_Result]: ...
