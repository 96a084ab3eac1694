"""The worker process: one JSON request a line on standard input, one answer a line on standard output."""

import json
import os
import sys
from queue import SimpleQueue
from threading import Thread

from adaptdel_bench.jobs.worker import Worker, kill_group


def _read_until_the_driver_goes(descriptor: int, requests: SimpleQueue[bytes]) -> None:
    with os.fdopen(descriptor, "rb") as lines:
        for line in lines:
            requests.put(line)
    # The driver may have been killed. Do not outlive it, even in the middle of a recipe that hangs.
    kill_group(os.getpid())
    os._exit(0)


def main() -> None:
    incoming, answers = os.dup(0), os.fdopen(os.dup(1), "w")
    # Whatever a recipe prints or reads must stay out of the conversation.
    os.dup2(sys.stderr.fileno(), 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    requests: SimpleQueue[bytes] = SimpleQueue()
    Thread(target=_read_until_the_driver_goes, args=(incoming, requests), daemon=True).start()
    worker = Worker()
    while True:
        print(json.dumps(worker.answer(json.loads(requests.get()))), file=answers, flush=True)


if __name__ == "__main__":
    main()
