"""Installs operating-system packages. Uses only the standard library, as it runs before .venv."""

import os
import shlex
import shutil
import subprocess
import sys


def apt_install(packages: list[str]) -> bool:
    sudo = [] if os.geteuid() == 0 else ["sudo"]
    if sudo and not sys.stdin.isatty():
        sudo.append("--non-interactive")  # Nobody is there to type a password.
    apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "--quiet", "--yes"]
    return (
        shutil.which("apt-get") is not None
        and run([*apt, "update"])
        and run([*apt, "install", "--no-install-recommends", *packages])
    )


def run(command: list[str]) -> bool:
    if shutil.which(command[0]) is None:
        return False
    print(shlex.join(command), flush=True)
    return subprocess.run(command).returncode == 0


if __name__ == "__main__" and not apt_install(sys.argv[1:]):
    sys.exit(f"Run `sudo apt-get install {shlex.join(sys.argv[1:])}`, then try again.")
