"""compare: cross-validate several models on the same folds."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from wildfire_gis.api.fit import ModelLike, resolve_settings
from wildfire_gis.api.workbench import Data, open_dataset
from wildfire_gis.display import render_html
from wildfire_gis.files import PathLike
from wildfire_gis.mapping.model import MapModel
from wildfire_gis.models.registry import LEARNERS
from wildfire_gis.models.settings import UNSET, Settings, Unset
from wildfire_gis.output_layout import LEADERBOARD_FILE
from wildfire_gis.ownership import stage_outputs
from wildfire_gis.tabular.model import TableModel
from wildfire_gis.validation.comparison import build_candidates, build_file_stem, rank_candidates, run_candidates
from wildfire_gis.validation.cross_validation import check_fold_count
from wildfire_gis.validation.leaderboard import Leaderboard, check_double_above
from wildfire_gis.writers.tables import write_table
from wildfire_gis.writers.workbench_plots import plot_confusion, plot_importance


@dataclass(frozen=True, repr=False)
class Comparison:
    """The result of `compare`.

    Attributes
    ----------
    scores : Leaderboard
        The held-out scores of the models and the baselines.
    models : dict
        Each model, fitted to all the data, in descending order of skill.
    importance : dict
        ``importance[model][name]`` is the held-out skill that is lost by permuting a layer or column.
    seconds : dict of str to float
        The time to cross-validate and refit each model.
    skipped : dict of str to str
        The reason for each model that could not be fitted.
    """

    scores: Leaderboard
    models: dict[str, MapModel | TableModel]
    importance: dict[str, dict[str, float]]
    seconds: dict[str, float]
    skipped: dict[str, str]

    @property
    def table(self) -> pd.DataFrame:
        """The scores of the models and the baselines, in descending order of skill."""
        return self.scores.table.assign(seconds=pd.Series(self.seconds))

    def save(self, folder: PathLike, *, overwrite: bool = False) -> list[Path]:
        """Write the leaderboard, and each model with its plots.

        Parameters
        ----------
        folder : str or Path
            The output directory. The files of an earlier result in it are replaced.
        overwrite : bool, default False
            Also replace files that wildfire-gis did not write.

        Returns
        -------
        list of Path
            The files written.
        """
        with stage_outputs(folder, [LEADERBOARD_FILE], kind="compare", overwrite=overwrite) as outputs:
            directory = outputs.staging_directory
            write_table(self.table.reset_index(), directory / LEADERBOARD_FILE)
            paths = [directory / LEADERBOARD_FILE]
            for name, model in self.models.items():
                stem = build_file_stem(name)
                model_path = directory / f"{stem}.zip"
                model.save(model_path)
                importance_path = directory / f"{stem}-importance.png"
                plot_importance(self.importance[name], importance_path, title=name)
                paths += [model_path, importance_path]
                if name in self.scores.confusion:
                    confusion_path = directory / f"{stem}-confusion.png"
                    plot_confusion(self.scores.confusion[name], confusion_path, title=name)
                    paths.append(confusion_path)
        return [Path(folder) / path.name for path in paths]

    def to_json(self) -> dict[str, Any]:
        """Return everything but the fitted models as JSON values."""
        return {
            **self.scores.to_json(),
            "importance": self.importance,
            "seconds": self.seconds,
            "skipped": self.skipped,
        }

    def _format_seconds(self) -> dict[str, str]:
        return {name: f"{seconds:.1f}" for name, seconds in self.seconds.items()}

    def _describe_skipped(self) -> list[str]:
        return [f"{name} was left out. {reason}" for name, reason in self.skipped.items()]

    def __repr__(self) -> str:
        return "\n\n".join([self.scores.format_table(seconds=self._format_seconds()), *self._describe_skipped()])

    def _repr_html_(self) -> str:
        table = self.scores.tabulate_scores(seconds=self._format_seconds())
        return render_html(self.scores.describe_design(), tables=[table], notes=self._describe_skipped())


def compare(
    data: Data,
    models: ModelLike | Iterable[ModelLike] | Mapping[str, ModelLike] | None = None,
    *,
    model: ModelLike = "boosted",
    folds: int | None = None,
    double_above: float | None = None,
    design: str | None = None,
    response: str | None = None,
    above: float | None = None,
    group: str | None = None,
    target: str | Unset = UNSET,
    large_fire: str | Unset = UNSET,
    history: bool | Unset | None = UNSET,
    lag: int | Unset = UNSET,
    columns: str | Sequence[str] | Unset | None = UNSET,
    reduce: Mapping[str, object] | Unset | None = UNSET,
    params: Mapping[str, object] | Unset = UNSET,
    seed: int | Unset = UNSET,
) -> Comparison:
    """Score models and baselines on the same held-out folds, and then fit each model to all the data.

    Parameters
    ----------
    data : Stack, DataFrame, str or Path
        A Stack or its directory, or a table or its file.
    models : iterable or mapping, optional
        Built-in models' names, scikit-learn estimators or Settings, or a mapping of labels to those.
        By default, every built-in model that can be fitted.
    model : str, estimator, Settings or fitted model, default "boosted"
        The source of the settings that `models` share. `params` applies only to this model.
    folds : int, optional
        The number of folds, from 2 to 50.
    double_above : float, optional
        Add the score "doubled_mae", in which errors are doubled where the observed amount exceeds this.
    design : {"future_years", "spatial_blocks"}, optional
        For a Stack, how fires are held out. By default, the first that the record supports.
    response : str, optional
        For a table, the column to predict.
    above : float, optional
        For a table, predict whether `response` exceeds this value.
    group : str, optional
        For a table, a column whose equal values mark rows that are held out together.
    target, large_fire, history, lag, columns, reduce, params, seed : optional
        Model settings, as for `fit`. An omitted one keeps its value in `model`, or its default.

    Returns
    -------
    Comparison
        The leaderboard, the fitted models and their permutation importance.

    Raises
    ------
    InputError
        If an argument is invalid, or one of `models` cannot be fitted.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> table = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 3)), columns=["wind", "noise", "size"])
    >>> table["size"] += 5 * table.wind
    >>> compare(table, ["tree"], response="size", folds=2).table.index.tolist()
    ['tree', 'constant']
    """
    check_fold_count(folds)
    settings = resolve_settings(
        model,
        target=target,
        large_fire=large_fire,
        history=history,
        lag=lag,
        columns=columns,
        reduce=reduce,
        params=params,
        seed=seed,
    )
    dataset = open_dataset(data, settings, design=design, response=response, above=above, group=group)
    check_double_above(double_above, dataset.task)
    candidates = build_candidates(list(LEARNERS) if models is None else models, settings)
    test_folds = dataset.split_folds(folds)
    fit_model: Callable[[Settings], MapModel | TableModel] = dataset.fit
    results, skipped = run_candidates(candidates, test_folds, fit_model, skip_errors=models is None)
    leaderboard = rank_candidates(results, test_folds, settings, double_above)
    ranked = {name: results[name] for name in leaderboard.scores if name in results}
    return Comparison(
        leaderboard,
        models={name: result.model for name, result in ranked.items()},
        importance={name: result.cross_validation.importance for name, result in ranked.items()},
        seconds={name: result.seconds for name, result in ranked.items()},
        skipped=skipped,
    )
