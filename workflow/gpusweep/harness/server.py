"""Import a workload's packages once, and fork a player whenever the manager asks for one."""

from __future__ import annotations

import os
import socket
from pathlib import Path
from typing import Any

from . import bytecode, forks, player, preload
from .channel import Channel
from .workload import search_beside


def main(spec: dict[str, Any]) -> None:
    """Standard input is a socket to the manager. It closes if the manager dies."""
    manager = Channel(socket.socket(fileno=os.dup(0)))
    os.dup2(nothing := os.open(os.devnull, os.O_RDONLY), 0)
    os.close(nothing)
    forks.prepare()
    forks.skip_teardown()
    bytecode.keep_only_installed(Path(spec["bytecode"]))
    search_beside(path := Path(spec["workload"]))
    if spec["preload"]:
        preload.ahead(path)
    manager.send({})
    while (request := manager.receive()) is not None:
        if request["do"] == "import":
            manager.send({"imported": preload.modules(request["modules"])})
        elif request["do"] == "wait":
            manager.send({"status": os.waitstatus_to_exitcode(os.waitpid(request["pid"], 0)[1])})
        elif pid := forks.fork():
            for descriptor in manager.descriptors:
                os.close(descriptor)
            manager.send({"pid": pid})
        elif request["do"] == "branch":  # A server in its own right, with more imported.
            manager.socket.close()
            manager = Channel(socket.socket(fileno=manager.descriptors[0]))
            preload.modules(request["modules"])
            manager.send({})
        else:
            manager.socket.close()
            player.play(spec, *manager.descriptors)
            return
