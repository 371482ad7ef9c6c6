"""The account that servers run under when root starts the benchmarks."""

import os
import pwd
from pathlib import Path
from typing import Any


def unprivileged() -> dict[str, Any]:
    """Arguments with which `subprocess` makes a child of root nobody; none for other users."""
    if os.geteuid():
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def hand_over(folder: Path) -> None:
    """Makes that account the owner of a folder and of all that is in it."""
    if account := unprivileged():
        for path in [folder, *folder.rglob("*")]:
            os.chown(path, account["user"], account["group"], follow_symlinks=False)
