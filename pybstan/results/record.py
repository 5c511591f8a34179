"""The JSON record in a fit's attributes. With the groups, it is all that analysis needs."""

import json
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from pybstan.errors import InputError
from pybstan.families.links import Scale
from pybstan.model.priors.in_force import PriorFactor, PriorInForce
from pybstan.model.spec import Spec
from pybstan.results.migrations import migrated_formula

FORMAT_VERSION = 4
ATTRIBUTE = "pybstan"


@dataclass(frozen=True)
class Run:
    """How the draws were made."""

    method: str
    seed: int
    draws: int
    chains: int
    # The method's options, as the user gave them.
    options: dict[str, Any] = field(default_factory=dict)
    # What the method reports, such as `k_hat`, `ess`, `acceptance_rate` or `max_depth`.
    details: dict[str, Any] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    # How many times `update` has added rows.
    updates: int = 0


@dataclass(frozen=True)
class Record:
    """The spec, the priors in force, the run, and where the table's parts are stored."""

    spec: Spec
    priors: tuple[PriorInForce, ...]
    run: Run
    # Each column's variable in `observed_data` or `constant_data`.
    variables: dict[str, str]
    # The index levels: name, variable and, for times, their dtype.
    index: tuple[tuple[Any, str, str | None], ...]
    # The variable that holds how much each row still counts, if rows are being forgotten.
    discount: str | None
    # Version 1 has other default priors, and describes them too roughly to evaluate them. Each
    # field that it lacks has a default.
    format_version: int = FORMAT_VERSION

    @property
    def prior_of(self) -> dict[str, PriorInForce]:
        return {prior.label: prior for prior in self.priors}

    @property
    def has_current_priors(self) -> bool:
        return self.format_version >= 2

    def to_json(self) -> str:
        return json.dumps(asdict(self), ensure_ascii=False, default=lambda value: value.tolist())


def read_record(attrs: Any) -> Record:
    """The record in a fit's attributes."""
    if not isinstance(attrs, dict) or ATTRIBUTE not in attrs:
        raise InputError("This is not a pybstan fit. Pass the result of pb.fit or pb.load.")
    try:
        content = json.loads(attrs[ATTRIBUTE])
        version = content["format_version"]
        if version in range(1, FORMAT_VERSION + 1):
            return _from_content(content)
    except InputError:
        raise
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        SyntaxError,
        RecursionError,
    ) as error:
        raise InputError(
            f"The fit's model description is damaged ({error!r}). Fit again."
        ) from None
    raise InputError(
        f"The fit has format version {version}, and this pybstan reads up to {FORMAT_VERSION}. "
        "Upgrade pybstan to open it."
    )


def _from_content(content: dict[str, Any]) -> Record:
    def tupled(fields: dict[str, Any]) -> dict[str, Any]:
        return {key: tuple(v) if isinstance(v, list) else v for key, v in fields.items()}

    def prior(fields: dict[str, Any]) -> PriorInForce:
        scales = fields["scales"] and tuple(Scale(**scale) for scale in fields["scales"])
        terms = tuple(map(tuple, fields.get("terms", ())))
        factor = fields.get("factor") and PriorFactor(**tupled(fields["factor"]))
        return PriorInForce(**tupled(fields | {"scales": scales, "terms": terms, "factor": factor}))

    spec = Spec(**tupled(content["spec"]))
    if content["format_version"] < 3:
        formulas = tuple(migrated_formula(text, spec.others) for text in spec.formulas)
        spec = replace(spec, formulas=formulas)
    parts = {"spec": spec, "run": Run(**content["run"])}
    parts |= {"priors": [*map(prior, content["priors"])], "index": [*map(tuple, content["index"])]}
    return Record(**tupled(content | parts))
