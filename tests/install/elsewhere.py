"""Runs commands as on a machine that lacks some of this one's files."""

import os
import re
import shlex
import subprocess
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

NAMESPACE = ["unshare", "--map-root-user", "--mount"]

# What would lead a program back to the build.
LEADS = ("STOKER_", "LD_LIBRARY_PATH", "PYTHONPATH", "CMAKE_PREFIX_PATH")


def matching(*patterns):
    return tuple(path for pattern in patterns for path in Path("/").glob(pattern))


def line(*words):
    return shlex.join(map(str, words))


def like_the_build(build):
    """The CMake options and the environment with which ccache finds the build's objects."""
    wanted = r"CMAKE_(?:\w+_LAUNCHER|BUILD_TYPE|CXX_COMPILER|CXX_FLAGS)|STOKER_(?:CUDA|WERROR)"
    cache = (build / "CMakeCache.txt").read_text()
    options = dict(re.findall(rf"^({wanted}):\w+=(.*)", cache, re.M))
    # `./dev` sets this to the checkout, where ccache's own settings do not.
    if "CCACHE_BASEDIR" in os.environ:
        return options, {"CCACHE_BASEDIR": Path(tempfile.gettempdir()).resolve()}
    return options, {}


def forgetting(*folders):
    """Lines after which what is written in these folders goes to memory, and is soon forgotten."""
    lines = ["mkdir changes", "mount -t tmpfs none changes"]
    for number, folder in enumerate(folders):
        upper, work = f"changes/upper{number}", f"changes/work{number}"
        options = f"userxattr,lowerdir={folder},upperdir={upper},workdir={work}"
        lines += [
            line("mkdir", upper, work),
            line("mount", "-toverlay", "-o", options, "none", folder),
        ]
    return lines


@dataclass(frozen=True)
class Machine:
    """Each command has a mount namespace of its own, so no other process notices anything."""

    folder: Path
    missing: tuple[Path, ...] = ()

    def without(self, *paths):
        return replace(self, missing=self.missing + paths)

    def script(self, *lines, first=(), check=True, env=None):
        """Runs lines of shell, up to one that fails. Those in `first` still see every file."""
        # Children come before their parents, which would take their mount points away.
        paths = sorted({path.resolve() for path in self.missing if path.exists()}, reverse=True)
        mounts = [
            line("mount", *(["-t", "tmpfs", "none"] if path.is_dir() else ["-B", os.devnull]), path)
            for path in paths
        ]
        kept = {name: value for name, value in os.environ.items() if not name.startswith(LEADS)}
        done = subprocess.run(
            [*NAMESPACE, "sh", "-ec", "\n".join([*first, *mounts, *lines])],
            cwd=self.folder,
            env=kept | {name: str(value) for name, value in (env or {}).items()},
            capture_output=True,
            text=True,
            check=False,
            timeout=3600,
        )
        if check and done.returncode != 0:
            pytest.fail(f"{lines} exited with {done.returncode}:\n{done.stdout}\n{done.stderr}")
        return done

    def run(self, *words, **keywords):
        return self.script(line("exec", *words), **keywords)
