"""Runs points on a Dask cluster, which runs those of a lost worker again."""

import logging
import os
import uuid
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from distributed import Client, LocalCluster, as_completed
from distributed.comm import inproc

from wavetank.arithmetic import divide_up
from wavetank.errors import WavetankError
from wavetank.messages import say
from wavetank.study.checkpoint.file import Checkpoint
from wavetank.study.sweep.points import Point
from wavetank.study.sweep.task import Outcome, Parcel, run_point

_PIECE = 16 << 20
_RETRIES = 2
_CONNECT_SECONDS = 15
#: Dask always serves HTTP. This keeps it off fixed ports and off the network.
_ANY_LOCAL_PORT = "127.0.0.1:0"


def outcomes(
    checkpoint: Checkpoint, points: Sequence[Point], jobs: int | None, dask: str | Client | None
) -> Generator[tuple[Point, Outcome], None, None]:
    """In the order in which they end. Close it to cancel the rest."""
    with ExitStack() as stack:
        source: Path | Parcel = checkpoint.path.absolute()
        if dask is None:
            client = stack.enter_context(_local(jobs or len(os.sched_getaffinity(0))))
        else:
            client = dask if isinstance(dask, Client) else stack.enter_context(_connect(dask))
            source = stack.enter_context(_shipped(client, checkpoint))
            if not client.nthreads():
                say("waiting for the cluster to get a worker")
        futures = {
            client.submit(run_point, it.order, source, pure=False, retries=_RETRIES): it
            for it in points
        }
        stack.callback(_cancel, client, futures)
        for future in as_completed(list(futures), loop=client.loop):
            try:
                outcome = future.result()
            except Exception as error:  # Whatever a worker raises, the other points are kept.
                outcome = Outcome({}, [str(error) or type(error).__name__])
            future.release()
            yield futures.pop(future), outcome


def _cancel(client: Client, futures: dict[object, Point]) -> None:
    if futures and client.status == "running":
        with suppress(OSError):
            client.cancel(list(futures))


@contextmanager
def _local(jobs: int) -> Iterator[Client]:
    """Its workers only wait for processes, so they are threads, which no other user can reach."""
    # To name such a cluster Dask would look for a route to the internet, and warn if there is none.
    inproc.global_manager._ip = inproc.global_manager._ip or "127.0.0.1"
    with (
        LocalCluster(
            processes=False,
            n_workers=1,
            threads_per_worker=jobs,
            memory_limit=0,
            protocol="inproc",
            dashboard_address=_ANY_LOCAL_PORT,
            worker_dashboard_address=_ANY_LOCAL_PORT,
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def _connect(address: str) -> Client:
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise WavetankError(f"cannot reach a Dask scheduler at {address}: {error}") from None


@contextmanager
def _shipped(client: Client, checkpoint: Checkpoint) -> Iterator[Parcel]:
    """As a task's input it would be lost with its worker, and would draw all tasks to that one."""
    content = checkpoint.content
    parcel = Parcel(f"wavetank-{uuid.uuid4()}", divide_up(len(content), _PIECE))
    try:
        for piece in range(parcel.pieces):
            client.set_metadata([parcel.key, str(piece)], bytes(content[piece * _PIECE :][:_PIECE]))
        yield parcel
    finally:
        if client.status == "running":
            with suppress(OSError):
                client.set_metadata([parcel.key], None)
