"""`bench.export`: results as files for other tools."""

import io
import json
import logging
import zipfile
from pathlib import Path

import numpy as np

from bench.errors import UsageError
from bench.reporting.options import Normalize, Options
from bench.reporting.ranking import Ranking
from bench.reporting.study import Study, make_study
from bench.stats.bootstrap import Floats
from bench.store.files import write_atomically
from bench.store.folder import read_folders
from bench.store.frames import score_table
from bench.store.selection import current_runs
from bench.text import listed

log = logging.getLogger("bench")


def export(
    folder: str | Path,
    csv: str | Path | None = None,
    npz: str | Path | None = None,
    normalize: Normalize = "reference",
) -> None:
    """Write the newest revisions in `folder` as a table, as rliable's score matrices, or both.

    `csv` gets a row for each evaluation of each seed. `npz` gets, for each algorithm, the final
    scores that the report ranks it by: `[runs, tasks]`, on the scale of `normalize`.
    """
    if csv is None and npz is None:
        raise UsageError("say what to write: --csv FILE, --npz FILE or both")
    if folders := [str(path) for path in (csv, npz) if path is not None and Path(path).is_dir()]:
        raise UsageError(f"the export needs a file, and {folders[0]!r} is a folder")
    options, results = Options(normalize=normalize), list(read_folders([folder]).values())
    files = {}
    if csv is not None:
        files[csv] = score_table(current_runs(results))
    if npz is not None:
        files[npz] = _score_matrices(make_study(results, options))
    for path, data in files.items():
        write_atomically(Path(path), data)


def _score_matrices(study: Study) -> bytes:
    """Only matrices, so that the loaded file is rliable's dict. A comment names the columns."""
    ranking = Ranking(study.tasks, study.options.normalize)
    if not ranking.normalizers:
        raise UsageError("there are no score matrices, since no task has final scores")
    _warn_of_omissions(study, ranking)
    tasks, buffer = sorted(task.env for task in ranking.normalizers), io.BytesIO()
    measure = ranking.common[0].measure
    about = {"tasks": tasks, "normalize": ranking.normalize, "measure": measure}
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.comment = json.dumps(about).encode()
        for algo, sample in sorted(ranking.finals.items()):
            # np.savez would take an algorithm named `file` for its own argument.
            with archive.open(zipfile.ZipInfo(f"{algo}.npy"), "w") as member:
                np.save(member, _matrix(algo, [sample.scores[task] for task in tasks]))
    return buffer.getvalue()


def _matrix(algo: str, columns: list[Floats]) -> Floats:
    runs = max(map(len, columns))
    if any(len(column) < runs for column in columns):
        log.warning(
            "%r has fewer than %d runs on some tasks, which are filled with NaN", algo, runs
        )
    padded = [np.pad(column, (0, runs - len(column)), constant_values=np.nan) for column in columns]
    return np.stack(padded, axis=1)


def _warn_of_omissions(study: Study, ranking: Ranking) -> None:
    tasks = [task.env for task in study.tasks if task not in ranking.normalizers]
    algos = [algo for algo in study.algos if algo not in ranking.finals]
    if names := listed(map(repr, tasks + algos)):
        log.warning("the matrices leave out %s, as the report's ranking does", names)
    if ranking.normalize != study.options.normalize:
        log.warning("no task has a reference, so the scale is --normalize %s", ranking.normalize)
