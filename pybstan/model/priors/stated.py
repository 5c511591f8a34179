"""Which of the user's priors goes with which label."""

from collections.abc import Iterable, Sequence

import numpy as np

from pybstan import spellings
from pybstan.errors import InputError, advice, listing, unknown
from pybstan.families.links import Scale
from pybstan.model.model import Model
from pybstan.model.priors.distributions import Prior, parse_prior
from pybstan.model.priors.in_force import STATIONARY, PriorInForce, in_force
from pybstan.model.terms import GroupEffects, Term


def prior_keys(terms: Sequence[Term]) -> dict[str, list[str]]:
    """Every key that `priors=` takes, with the labels that it stands for; wider keys first."""
    keys: dict[str, list[str]] = {}
    for term in terms:
        for key, labels in term.prior_keys().items():
            keys.setdefault(key, []).extend(labels)
    return dict(sorted(keys.items(), key=lambda item: item[1] == [item[0]]))


def _plain(key: str) -> str:
    return key.replace(" ", "").replace('"', "'").replace("^", "**")


def _unknown_label(key: str, valid: Iterable[str]) -> InputError:
    """brms writes b_x and sd_g__Intercept, and Bambi x and 1|g."""
    known, ours = spellings.PRIOR_LABELS, f"_coef[{key.removeprefix('b_')}]"
    kind = "sd" if "|" in key else key.partition("_")[0]
    if any(label.endswith(ours) for label in valid):
        kind = "b"
    elsewhere = known | (
        {key: known[kind]} if kind in known and key.casefold() not in known else {}
    )
    return unknown(advice("label in {priors}:"), key, valid, elsewhere)


def stated_priors(model: Model, terms: Sequence[Term]) -> dict[str, Prior]:
    """The stated prior of each label that has one."""
    valid = prior_keys(terms)
    plain = {_plain(key): key for key in valid}
    given, correlations = {}, [t.correlation for t in terms if isinstance(t, GroupEffects)]
    for key, text in model.spec.priors.items():
        found = key if key in valid else plain.get(_plain(key))
        if found is None:
            raise _unknown_label(key, valid)
        given[found] = parse_prior(text, key)
        if (given[found].name == "lkj") != (found in correlations):
            raise InputError(
                f'The prior "{text}" does not suit "{key}": correlations take lkj(eta), and '
                f"nothing else does. The labels are: {listing(list(valid), 40)}."
            )
    for label, name, _ in model.family.priors_on:
        if label in given and name in given:
            raise InputError(f'"{label}" and "{name}" are one parameter. State a prior for one.')
    return {label: given[key] for key, labels in valid.items() if key in given for label in labels}


def with_stated(priors: dict[str, PriorInForce], terms: Sequence[Term]) -> dict[str, PriorInForce]:
    """The defaults, with stated priors in their place. Each cuts its label's range."""
    priors, model = dict(priors), terms[0].model
    powers = {key: (name, power) for key, name, power in model.family.priors_on}
    for key, prior in terms[0].stated.items():
        label, power = powers.get(key, (key, 1))
        if prior.name == "lkj":
            priors[label] = in_force(label, prior, stated=True, scales=None)
            continue
        scales = (Scale(), Scale()) if power == 1 else (Scale("log"), Scale("log", power=power))
        least, most = scales[0].values_within(*priors[label].range)
        low, high = scales[1].values_within(*prior.support)
        if prior.name != "constant":
            low, high = max(low, least), min(high, most)
        if not (least < low < most if prior.name == "constant" else low < high):
            ends = np.sort(scales[1].quantity(np.array([least, most])))
            raise InputError(
                f'The support of the prior {prior} excludes "{key}", which must lie strictly '
                f"between {ends[0]:.12g} and {ends[1]:.12g}. Choose a prior that covers that "
                f"range. The labels are: {listing(list(prior_keys(terms)), 40)}."
            )
        about = key + STATIONARY * priors[label].about.endswith(STATIONARY)
        priors[label] = in_force(label, prior, low, high, about=about, stated=True, scales=scales)
    return priors
