"""Fit a map model together with its outlook."""

from dataclasses import replace

from wildfire_gis.alignment.stack import Stack
from wildfire_gis.errors import InputError, warn_about_data
from wildfire_gis.features.observations import FireObservations
from wildfire_gis.mapping.fitting import fit_complete_model
from wildfire_gis.mapping.model import MapModel
from wildfire_gis.mapping.training import Trainer
from wildfire_gis.models.settings import Settings
from wildfire_gis.outlook import DEFAULT_MAX_LEAD, validate_max_lead
from wildfire_gis.outlook.training import find_training_months, fit_outlook
from wildfire_gis.progress import log


def fit_model_with_outlook(stack: Stack, settings: Settings, max_lead: int | None) -> MapModel:
    """Fit the long-run model, and its outlook if `stack` has weather or `max_lead` is set.

    A record that cannot support an outlook still gets its long-run model, with a warning.
    """
    has_outlook = bool(stack.weather) or max_lead is not None
    max_lead = DEFAULT_MAX_LEAD if max_lead is None else validate_max_lead(max_lead)
    trainer = Trainer.from_stack(stack, FireObservations.from_stack(stack), settings)
    model = fit_complete_model(trainer)
    if not has_outlook:
        return model
    try:
        find_training_months(trainer.observations, settings.target, stack.weather)
    except InputError as error:
        warn_about_data(f"No outlook was fitted. {error}")
        return model
    log.info("Fitting the outlook")
    return replace(model, outlook=fit_outlook(trainer, model, stack.weather, max_lead))
