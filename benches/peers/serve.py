"""Runs peers for the benchmark suite: one JSON request a line in, one JSON reply a line out.

{"task": "boxes.nms_peers", "arguments": {...}}  sets up that function's peers; gives their answers
{"time": "torchvision", "budget": 0.3}           gives that peer's median seconds
"""

import importlib
import json
import os
import sys
import warnings

from timing import Peer, median_seconds


def main() -> None:
    # Some peers print, so the replies get the standard output to themselves.
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    warnings.simplefilter("ignore")
    prepared = None
    peers: dict[str, Peer] = {}
    for line in sys.stdin:
        request = json.loads(line)
        if "time" in request:
            print(
                json.dumps(median_seconds(peers[request["time"]], request["budget"])), file=replies
            )
            continue
        if request != prepared:
            peers.clear()
            module, function = request["task"].split(".")
            task = getattr(importlib.import_module(module), function)
            peers.update({peer.name: peer for peer in task(**request["arguments"])})
            prepared = request
        answers = [
            {"name": peer.name, "reduced": peer.reduced, "answer": list(map(float, peer.answer))}
            for peer in peers.values()
        ]
        print(json.dumps(answers), file=replies)


if __name__ == "__main__":
    main()
