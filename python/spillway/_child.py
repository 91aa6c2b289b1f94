"""The engine's process, and the protocol that cmd/spillway/internal/serve describes."""

import contextlib
import json
import logging
import mmap
import os
import socket
import subprocess
import tempfile
import weakref
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Required, TypedDict

from ._errors import BY_KIND, EngineError, Error

PROTOCOL = 2
SLOTS = 4
# A slot is small enough to stay in the processor's cache between the two copies.
SLOT_BYTES = 2 << 20
_MEMORY_FOLDER = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None

log = logging.getLogger("spillway")

type Json = None | bool | int | float | str | list[Json] | dict[str, Json]
# A filler writes the next bytes of a stream into a slot, and returns their number.
type Filler = Callable[[memoryview], int]
type Sink = Callable[[memoryview], object]


class Input(TypedDict, total=False):
    form: Required[str]
    rows: int
    cols: int
    nnz: int
    cells: str


Request = TypedDict(
    "Request",
    {
        "id": int,
        "op": str,
        "bytes": int,
        "free": list[str],
        "dir": str,
        "name": str,
        "text": str,
        "from": dict[str, str],
        "to": dict[str, str],
        "prefix": str,
        "args": dict[str, str],
        "floats": dict[str, str],
        "strings": dict[str, str],
        "ints": dict[str, int],
        "bools": dict[str, bool],
        "inputs": dict[str, Input],
        "outputs": dict[str, str],
        "describe": bool,
        "progress": bool,
        "stats": bool,
        "queued": bool,
    },
    total=False,
)


class Variable(TypedDict):
    Name: str
    Type: str
    Rows: int
    Cols: int
    Sparse: bool
    Text: str
    Items: "list[Variable] | None"


class Failure(TypedDict):
    kind: str
    message: str
    cause: str
    line: int


class Progress(TypedDict):
    """Where a run stands. The fields are those of engine.Progress in Go."""

    Line: int
    Text: str
    Iteration: int
    Iterations: int
    Step: int
    Steps: int
    Share: float
    DeviceBytes: int
    BudgetBytes: int
    BytesToDevice: int
    BytesToHost: int


class Message(TypedDict, total=False):
    id: int
    event: str
    version: int
    single: bool
    text: str
    bytes: int
    progress: Progress
    cells: dict[str, str]
    variables: list[Variable]
    stats: dict[str, Json]
    usage: dict[str, int]
    error: Failure


def error_of(failure: Failure, placed: bool) -> Error:
    """Returns the exception for a failure, with its place in the script if that is the user's own."""
    return BY_KIND.get(failure["kind"], Error)(failure["message" if placed else "cause"])


def binary() -> str:
    """Returns the path of the spillway command."""
    return os.environ.get("SPILLWAY_BINARY") or str(Path(__file__).with_name("bin") / "spillway")


def _end(process: subprocess.Popen[bytes], connection: socket.socket, owner: int) -> None:
    """Hangs up, which makes the process stop its work, complete its files and exit."""
    connection.close()
    if os.getpid() == owner:
        try:
            process.wait(30)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


class Handle:
    """A variable of the engine's session. It is deleted with the first request after the handle has gone."""

    __slots__ = ("_free", "name")

    def __init__(self, name: str, free: list[str]) -> None:
        self.name, self._free = name, free

    def __del__(self) -> None:
        self._free.append(self.name)


class Child:
    """A process that serves one request at a time. The caller holds a lock."""

    def __init__(self, flags: Sequence[str]) -> None:
        self.on_progress: Callable[[Progress | None], object] | None = None
        self._free: list[str] = []
        self._serial = self._id = 0
        self._received = bytearray()
        self._open = False  # a request has not been answered
        self._gone = ""
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the process
        self._socket, theirs = socket.socketpair()
        with theirs, tempfile.TemporaryFile(buffering=0, dir=_MEMORY_FOLDER) as memory:
            memory.write(bytes(SLOTS * SLOT_BYTES))  # so that a lack of room is an error now, and no fault later
            ring = memoryview(mmap.mmap(memory.fileno(), SLOTS * SLOT_BYTES))
            self._slots = [ring[i * SLOT_BYTES : (i + 1) * SLOT_BYTES] for i in range(SLOTS)]
            command = [binary(), "serve", f"--socket={theirs.fileno()}", f"--memory={memory.fileno()}", *flags]
            try:
                # In a session of its own it does not get the terminal's Ctrl-C.
                self.process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=self._stderr,
                    stderr=self._stderr,
                    pass_fds=(theirs.fileno(), memory.fileno()),
                    start_new_session=True,
                )
            except OSError as error:
                self._socket.close()
                self._stderr.close()
                raise EngineError(f"cannot start {command[0]}: {error.strerror}") from None
        self._end = weakref.finalize(self, _end, self.process, self._socket, os.getpid())
        _children.add(self)
        ready = self._await("ready")
        self.single = ready.get("single", False)
        if (version := ready.get("version")) != PROTOCOL:
            self.close()
            raise EngineError(f"{command[0]} speaks protocol {version}, and this package {PROTOCOL}")

    def close(self, why: str = "the engine is closed") -> None:
        self._gone = self._gone or why
        self._end()
        self._stderr.close()

    def check(self) -> None:
        if self._gone:
            raise EngineError(self._gone)

    def fresh_name(self) -> str:
        self._serial += 1
        return f"h{self._serial}"

    def handle(self, name: str = "") -> Handle:
        return Handle(name or self.fresh_name(), self._free)

    def call(self, request: Request, source: Iterable[Filler] | None = None, sink: Sink | None = None) -> Message:
        """Sends a request, with the stream that source fills, and returns the reply."""
        self.start(request)
        return self.finish(source, sink)

    def start(self, request: Request) -> None:
        self.check()
        if self._open:
            self._cancel()
        freed = len(self._free)
        self._id += 1
        self._open = True
        self._send({**request, "id": self._id, "free": self._free[:freed], "progress": self.on_progress is not None})
        del self._free[:freed]

    def finish(self, source: Iterable[Filler] | None = None, sink: Sink | None = None) -> Message:
        """Waits for the reply to the latest request. Any exception, such as that of Ctrl-C, stops the work."""
        self.check()
        try:
            reply = self._pour(source) if source is not None else None
            turn = 0
            while reply is None:
                message = self._await("chunk", "done")
                if message["event"] == "done":
                    reply = message
                elif sink is not None:
                    sink(self._slots[turn % SLOTS][: message["bytes"]])
                    turn += 1
                    self._send({"id": self._id, "op": "taken"})
            self._open = False
            return reply
        except BaseException:
            with contextlib.suppress(EngineError):
                self._cancel()
            raise
        finally:
            if self.on_progress is not None:
                self.on_progress(None)

    def _pour(self, source: Iterable[Filler]) -> Message | None:
        """Sends a stream. It returns the reply if that comes first."""
        for turn, fill in enumerate(source):
            if turn >= SLOTS and (message := self._await("taken", "done"))["event"] == "done":
                return message
            self._send({"id": self._id, "op": "chunk", "bytes": fill(self._slots[turn % SLOTS])})
        self._send({"id": self._id, "op": "chunk", "bytes": 0})
        return None

    def _cancel(self) -> None:
        self.check()
        self._id += 1
        self._send({"id": self._id, "op": "cancel"})
        self._await("done")
        self._open = False

    def _send(self, request: Request) -> None:
        try:
            self._socket.sendall(b"\n" + json.dumps(request).encode() + b"\n")
        except ConnectionError:
            raise self._died() from None

    def _await(self, *events: str) -> Message:
        """Returns the next of the given events of the latest request, and deals with those before it."""
        while True:
            try:
                message: Message = json.loads(self._line())
            except ValueError:  # Ctrl-C has cost a part of it
                continue
            if not isinstance(message, dict) or message.get("id") != self._id:
                continue
            if (event := message.get("event")) in events:
                return message
            if event == "print":
                print(message["text"], end="")
            elif event == "notice":
                log.warning("spillway: %s", message["text"])
            elif event == "progress" and self.on_progress is not None:
                self.on_progress(message["progress"])

    def _line(self) -> bytes:
        # Ctrl-C may have cost the end of a line, which then runs into the next. So a line is read from its last beginning.
        while (end := self._received.find(b"\n")) < 0:
            try:
                more = self._socket.recv(1 << 16)
            except ConnectionError:
                more = b""
            if not more:
                raise self._died()
            self._received += more
        line = bytes(self._received[max(self._received.rfind(b'{"id":', 0, end), 0) : end])
        del self._received[: end + 1]
        return line

    def _died(self) -> EngineError:
        self._end()
        status = self.process.returncode
        self._stderr.seek(0)
        said = self._stderr.read(4000).decode(errors="replace").partition("\nRun 'spillway")[0].removeprefix("spillway: ").strip()
        how = f"was killed by signal {-status}" if status < 0 else f"has exited with status {status}"
        self.close(f"the engine's process {how}" + (f": {said}" if said else ""))
        return EngineError(self._gone)


_children: weakref.WeakSet[Child] = weakref.WeakSet()


def _disown() -> None:
    for child in list(_children):
        child.close("the engine belongs to the process that this one was forked from")


os.register_at_fork(after_in_child=_disown)
