"""Decoding lossless and 12-bit JPEG with GDCM in a child process.

On corrupt data GDCM may abort, or print a warning and return a partly grey image. A child process
isolates the abort and lets the warning be captured. The child imports only GDCM.
"""

import atexit
import os
import re
import struct
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from typing import IO, NamedTuple

# A frozen build has no interpreter, so it runs `serve_requests` when given only this argument.
FROZEN_ARGUMENT = "--decode-jpeg"

_REQUEST = struct.Struct("<5I")
_REPLY = struct.Struct("<?I")
_TIMEOUT_SECONDS = 120
_BENIGN_WARNING = re.compile(rb"Corrupt JPEG data: \d extraneous bytes before marker \w+")
_CORRUPTION_WARNING = re.compile(rb"corrupt|premature", re.I)


class Layout(NamedTuple):
    rows: int
    columns: int
    samples: int
    precision: int


class _DecoderProcess:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def decode(self, encoded: bytes, layout: Layout) -> bytes:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self.stop()
                self._process = _start_process()
            watchdog = threading.Timer(_TIMEOUT_SECONDS, self._process.kill)
            watchdog.start()
            try:
                succeeded, reply = _send_request(self._process, encoded, layout)
            except BaseException:
                self.stop()  # A message may be partly transferred.
                raise
            finally:
                watchdog.cancel()
        if not succeeded:
            raise ValueError("the JPEG data is corrupt")
        return reply

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with suppress(OSError), process:
                process.kill()


def _start_process() -> subprocess.Popen[bytes]:
    arguments = [FROZEN_ARGUMENT] if getattr(sys, "frozen", False) else ["-P", __file__]
    return subprocess.Popen(
        [sys.executable, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def _send_request(
    process: subprocess.Popen[bytes], encoded: bytes, layout: Layout
) -> tuple[bool, bytes]:
    assert process.stdin and process.stdout
    try:
        process.stdin.write(_REQUEST.pack(len(encoded), *layout) + encoded)
        process.stdin.flush()
        succeeded, size = _REPLY.unpack(process.stdout.read(_REPLY.size))
    except (OSError, struct.error) as error:
        raise ValueError("the JPEG decoder gave up on its data") from error
    return succeeded, process.stdout.read(size)


_decoder_process = _DecoderProcess()
atexit.register(_decoder_process.stop)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=lambda: _DecoderProcess.__init__(_decoder_process))


def decode_jpeg(encoded: bytes, layout: Layout) -> bytes:
    """Return interleaved samples of one or two bytes, in the stream's colour space."""
    return _decoder_process.decode(encoded, layout)


def serve_requests() -> int:
    """Serve decoding requests from standard input until it closes."""
    with (
        os.fdopen(0, "rb") as requests,
        os.fdopen(os.dup(1), "wb") as replies,
        tempfile.TemporaryFile(buffering=0) as captured_output,
    ):
        os.dup2(captured_output.fileno(), 1)
        os.dup2(captured_output.fileno(), 2)
        while request := requests.read(_REQUEST.size):
            size, *layout = _REQUEST.unpack(request)
            decoded = _decode_with_gdcm(requests.read(size), Layout(*layout))
            succeeded = bool(decoded) and not _has_corruption_warning(captured_output)
            replies.write(_REPLY.pack(succeeded, len(decoded)))
            replies.write(decoded)
            replies.flush()
            del decoded
    return 0


def _has_corruption_warning(captured_output: IO[bytes]) -> bool:
    captured_output.seek(0)
    output = captured_output.read()
    captured_output.seek(0)
    captured_output.truncate()
    return bool(_CORRUPTION_WARNING.search(_BENIGN_WARNING.sub(b"", output)))


def _decode_with_gdcm(encoded: bytes, layout: Layout) -> bytes:
    import gdcm

    fragment = gdcm.Fragment()
    fragment.SetByteStringValue(encoded)
    fragments = gdcm.SequenceOfFragments.New()
    fragments.AddFragment(fragment)
    element = gdcm.DataElement(gdcm.Tag(0x7FE0, 0x0010))
    element.SetValue(fragments.__ref__())

    colours = gdcm.PhotometricInterpretation
    rows, columns, samples, bits = layout
    image = gdcm.Image()
    image.SetNumberOfDimensions(2)
    image.SetDimensions((columns, rows, 1))
    image.SetDataElement(element)
    image.SetPhotometricInterpretation(
        colours(colours.RGB if samples == 3 else colours.MONOCHROME2)
    )
    # Any JPEG syntax selects the codec, which then detects the process from the stream.
    image.SetTransferSyntax(gdcm.TransferSyntax(gdcm.TransferSyntax.JPEGLosslessProcess14))
    image.SetPixelFormat(gdcm.PixelFormat(samples, 8 if bits <= 8 else 16, bits, bits - 1, 0))
    return (image.GetBuffer() or "").encode("utf-8", "surrogateescape")


if __name__ == "__main__":
    sys.exit(serve_requests())
