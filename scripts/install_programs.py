"""Installs each named program that is missing, or says how to: postgres, redis, chromium, nginx."""

import sys

from hookkeeper.demo.servers import NotInstalled
from scripts.system_packages import apt_install, run
from tests.support.servers import Postgres, Redis, chromium_path, nginx_path

FINDERS = {
    "postgres": Postgres.program,
    "redis": Redis.program,
    "chromium": chromium_path,
    "nginx": nginx_path,
}


def missing(names: list[str]) -> list[NotInstalled]:
    absent = []
    for name in names:
        try:
            FINDERS[name]()
        except NotInstalled as error:
            absent.append(error)
    return absent


def install(programs: list[NotInstalled]) -> None:
    if sys.platform == "darwin":
        for program in programs:
            run(["brew", "install", *program.homebrew.split()])
    else:
        apt_install([program.debian for program in programs])


if __name__ == "__main__" and (programs := missing(sys.argv[1:])):
    install(programs)
    sys.exit("\n".join(map(str, missing(sys.argv[1:]))) or None)
