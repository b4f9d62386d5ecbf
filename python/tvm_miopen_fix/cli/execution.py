"""What `run`, `tune` and `bench` share: opening the library, and showing its first inference."""

import argparse
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ..serving.machines import LocalMachine, RemoteMachine
from ..serving.session import Session
from ..support.files import require_file
from .terminal import Activity

_POLL_SECONDS = 0.25


def open_model(
    arguments: argparse.Namespace, activity: Activity, replay: bool | None = None
) -> Session:
    library, rpc, plans = arguments.library, arguments.rpc, arguments.plans
    if plans is not None:
        require_file(plans, "a plan file made by `tvm-miopen tune`")
    activity.show(f"Connecting to {rpc[0]}:{rpc[1]}" if rpc else "Starting TVM")
    machine = RemoteMachine(rpc[0], rpc[1], arguments.rpc_timeout) if rpc else LocalMachine()
    activity.show(f"Loading {library.name}")
    model = Session.on_machine(library, machine, replay)
    if plans is not None:
        machine.load_plans(plans)
        if rpc and not machine.stats()["plans_loaded"]:
            print(
                f"tvm-miopen: warning: {machine.name} cannot use {plans}, and will search. "
                "Its log says why.",
                file=sys.stderr,
            )
    return model


@contextmanager
def following_convolutions(model: Session, activity: Activity, step: str) -> Iterator[None]:
    """Shows how far the one inference inside the block has come."""
    total = model.manifest.convolutions
    # An RPC session answers one call at a time, so it cannot be asked meanwhile.
    if not total or not isinstance(model.machine, LocalMachine):
        activity.show(step)
        yield
        return

    def calls() -> int:
        stats = model.machine.stats()
        won_from_miopen = [
            contest
            for contest in stats["contests"]
            if contest["candidates"][-1]["name"] == "MIOpen" != contest["winner"]
        ]
        return sum(row["calls"] for row in (*stats["layers"], *won_from_miopen))

    def follow() -> None:
        while not finished.wait(_POLL_SECONDS):
            activity.show(step, min(calls() - calls_before, total), total)

    calls_before = calls()
    activity.show(step, 0, total)
    finished = threading.Event()
    follower = threading.Thread(target=follow, daemon=True)
    follower.start()
    try:
        yield
    finally:
        finished.set()
        follower.join()
    activity.show(step, total, total)
