"""The report's labels for targets, validation designs, models, scores and predictors."""

from typing import NamedTuple


class TargetLabels(NamedTuple):
    title: str
    prediction_label: str  # what one predicted value is
    total_label: str  # what the sum of the predictions is
    modelled_quantity: str  # the subject of a sentence in the methods paragraph
    is_probability: bool = True


class DesignLabels(NamedTuple):
    title: str
    method: str  # the field's standard name
    explanation: str


TARGETS = {
    "occurrence": TargetLabels(
        "Where and when wildfires start",
        "Ignition probability",
        "Cells with a fire",
        "The probability of at least one ignition",
    ),
    "large-fire": TargetLabels(
        "Where wildfires grow large",
        "Chance of growing large",
        "Large fires",
        "The probability that a fire grows large",
    ),
    "burned-area": TargetLabels(
        "Where the fires that burn most start",
        "Hectares burnt",
        "Hectares burnt",
        "The area burnt",
        is_probability=False,
    ),
}
DESIGNS = {
    "future_years": DesignLabels(
        "Later years",
        "a temporal holdout",
        "Fitted to the early years and tested on the last. The best guide to future use.",
    ),
    "spatial_blocks": DesignLabels(
        "Other places",
        "spatial cross-validation",
        "Tested on blocks of land that it never saw, without the help of past fires.",
    ),
    "random_rows": DesignLabels(
        "Random cells", "a random holdout", "Tested on cells whose neighbours it saw. Common in papers, and flattering."
    ),
}
MODELS = {
    "model": "This model",
    "smoothed_history": "Smoothed history",
    "spatial-logistic": "Spatial logistic",
    "constant": "Same everywhere",
    "outlook": "Outlook",
    "long_run": "Long-run map",
}
# The field's standard names of the baselines, and of the built-in models whose own names are not.
BASELINE_METHODS = {
    "smoothed_history": "kernel-density baseline",
    "spatial-logistic": "spatial-lag regression",
    "constant": "constant baseline",
}
MODEL_METHODS = {
    "boosted": "gradient-boosted trees",
    "spatial-logistic": "a spatial-lag logistic regression",
    "knn": "k-nearest neighbours",
}
# Each value is a title and an explanation.
SCORES = {
    "skill": (
        "Skill",
        "Skill score: 0 is no better than a constant; 1 is perfect",
    ),
    "expected_over_observed": ("Expected over observed", "Bias ratio: 1 means that the total was right"),
    "fires_in_top_tenth": ("Fires in the top tenth", "Their share; 0.1 by luck alone"),
    "burnt_area_in_top_tenth": ("Burnt area in the top tenth", "By where each fire started"),
    "auc": ("AUC", "Area under the ROC curve; 0.5 by luck alone"),
    "average_precision": ("Average precision", "Higher is better; small when fires are rare"),
    "brier": ("Brier score", "Mean squared error; lower is better"),
    "precision": ("Precision", "Alarms that came true"),
    "recall": ("Recall", "Cases that had an alarm"),
    "f1": ("F1", "Precision and recall in one number"),
    "mae": ("Mean absolute error", "In hectares"),
    "rmse": ("Root mean squared error", "In hectares"),
}
PREDICTORS = {
    "history": "Past fires",
    "month": "Month of the year",
    "cell_area": "Cell area",
    "region_share": "Share of cell in region",
}
