"""Times a newcomer's way from `new` to a verdict on `frontier`, from a wheel and with cold caches.

python -m benchmarks.ten_minutes [on-policy] [off-policy] [--tune] [--keep DIR]

The wheel's dependencies are those of this environment. Every line of output gets its time.
"""

import argparse
import inspect
import os
import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

from benchmarks.plain import Residual

ROOT = Path(__file__).parents[1]
FLAGS = {"on-policy": [], "off-policy": ["--off-policy"]}
LAST_LAYER = "nn.Sequential(*layers, nn.Linear("


def with_residual_block(source: str) -> str:
    """A template, with the block before the last layer of each network."""
    if source.count(LAST_LAYER) != 1:
        raise ValueError("the template no longer builds its networks in one place")
    edited = source.replace(LAST_LAYER, LAST_LAYER.replace(", ", ", Residual(inputs), "))
    return f"{edited}\n\n{inspect.getsource(Residual)}"


def timed(kind: str, folder: Path, tune: bool) -> None:
    site, project = folder / "site", folder / "project"
    project.mkdir(parents=True)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", folder, ROOT], check=True)
    wheels = folder.glob("*.whl")
    subprocess.run([*pip, "install", "--no-deps", "--target", site, *wheels], check=True)
    caches = {name: str(folder / name) for name in ("NUMBA_CACHE_DIR", "MPLCONFIGDIR")}
    env = os.environ | caches | {"PYTHONPATH": str(site), "PYTHONUNBUFFERED": "1"}
    started = time.perf_counter()

    def stamp(line: str) -> None:
        minutes, seconds = divmod(round(time.perf_counter() - started), 60)
        print(f"{minutes:3}:{seconds:02} {line.rstrip()}", flush=True)

    def bench(*arguments: str) -> None:
        stamp(f"$ python -m bench {' '.join(arguments)}")
        command = [sys.executable, "-m", "bench", *arguments]
        merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, cwd=project, env=env, text=True, **merged) as process:
            for line in process.stdout or ():
                stamp(line)
        if process.returncode:
            raise SystemExit(f"{arguments[0]} exited with {process.returncode}")

    bench("new", "my-algo", *FLAGS[kind])
    file = project / "my_algo.py"
    file.write_text(with_residual_block(file.read_text("utf-8")), "utf-8")
    bench("check", "my-algo")
    bench("compare", "my-algo", "--suite", "frontier", "--against", "ppo", "--against", "rainbow")
    if tune:
        bench("tune", "my-algo", "--suite", "frontier")
    stamp(f"The end of the {kind} agent's way.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*")
    parser.add_argument("--tune", action="store_true", help="Go on to time `tune`.")
    parser.add_argument("--keep", help="Work in this new folder, and leave the reports there.")
    options = parser.parse_args()
    if unknown := set(options.kinds) - set(FLAGS):
        parser.error(f"{', '.join(sorted(unknown))}: choose from {', '.join(FLAGS)}")
    for kind in options.kinds or FLAGS:
        with nullcontext(options.keep) if options.keep else tempfile.TemporaryDirectory() as folder:
            timed(kind, Path(folder, kind).resolve(), options.tune)


if __name__ == "__main__":
    main()
