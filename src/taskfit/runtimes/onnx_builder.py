"""The program that makes parts of the cache. It takes a `BuildRequest` as a line of input."""

import os
import shutil
import sys
import threading

from taskfit.errors import TaskfitError
from taskfit.runtimes.onnx_cache import NO_ONNX_FORM, NoOnnxFormError
from taskfit.runtimes.onnx_parts import BuildRequest


def _end_with_parent(request: BuildRequest) -> None:
    """Wait for the input to close, which means that nobody will collect the parts."""
    os.read(sys.stdin.fileno(), 1)
    for _, folder in request.parts:
        shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)


def main() -> None:
    request = BuildRequest.model_validate_json(sys.stdin.buffer.readline())
    threading.Thread(target=_end_with_parent, args=(request,), daemon=True).start()
    from taskfit.runtimes.onnx_tracing import build

    try:
        build(request)
    except TaskfitError as failure:
        print(str(failure).removesuffix(" Use torch.").rstrip("."), file=sys.stderr)
        sys.exit(NO_ONNX_FORM if isinstance(failure, NoOnnxFormError) else 1)


if __name__ == "__main__":
    main()
