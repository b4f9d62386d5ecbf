"""Damages a file as a failing disk does."""

PAGE = 4096


def with_page_zeroed(data, offset):
    """`data` with zeros in the page that holds `offset`."""
    start = offset // PAGE * PAGE
    return data[:start] + bytes(len(data[start : start + PAGE])) + data[start + PAGE :]
