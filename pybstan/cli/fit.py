"""``pybstan fit``."""

import argparse
from typing import Any

import pandas as pd

import pybstan as pb
from pybstan.analysis.overall import Capability, process_capability
from pybstan.analysis.pools import By
from pybstan.cli.arguments import FIT_OPTIONS, given
from pybstan.cli.outputs import as_json, check_extension, check_limits, check_outputs, write
from pybstan.cli.reading.table import table_to_fit
from pybstan.cli.terminal import GOOD, UNTRUSTED, show, with_flags
from pybstan.cli.text import fit_text, many_text, risk_lines
from pybstan.cli.writing import beside, format_of, write_table
from pybstan.errors import InputError
from pybstan.fitting import checked_arguments
from pybstan.many import Fits
from pybstan.many.folder import made_folder
from pybstan.many.keys import Key, file_stem, key_text, parts_of
from pybstan.results.fitted import InferenceData, open_fit, record_of
from pybstan.table.columns import rows_named


def run(args: argparse.Namespace) -> int:
    options = given(args, *FIT_OPTIONS)
    spec, _ = checked_arguments(args.formula, **{k: options[k] for k in options if k != "progress"})
    check_limits(args.lsl, args.usl)
    if args.pool_by and args.report is None and not given(args, "lsl", "usl"):
        raise InputError(
            "--pool-by breaks down the risk or the report. Add --usl, --lsl or --report."
        )
    if args.pool_by and args.by:
        raise InputError("--pool-by pools the rows of one fit, and --by makes several. Remove one.")
    check_outputs([args.data], args.out, args.report, folder=bool(args.by))
    check_outputs([args.data, args.out, args.report], args.summary)
    format_of(args.summary)
    if not args.by:
        check_extension(args.out, "the fit as netCDF; --summary writes its estimates", [".nc"])
        check_extension(args.report, "an HTML page", [".html"])
    return (_fit_groups if args.by else _fit_one)(args, table_to_fit(args, spec), options)


def _fit_one(args: argparse.Namespace, table: Any, options: dict[str, Any]) -> int:
    for name in args.pool_by or ():
        if args.missing != "drop" and (empty := table[name].isna().to_numpy()).any():
            raise InputError(
                f'Column "{name}" of --pool-by is missing in {rows_named(table.index, empty)}. '
                "Fill them in."
            )
    idata = pb.fit(args.formula, table, **options)
    by = [table[name] for name in args.pool_by or ()] or None
    if args.out is not None:
        pb.save(idata, args.out)
    if args.summary is not None:
        _write_summary(pb.summary(idata).rename_axis("label"), args.summary)
    if args.report is not None:
        pb.report(idata, args.report, by=by, **given(args, "lsl", "usl"))
    found = pb.diagnose(idata, **given(args, "progress"))
    risks = _risks(args, idata, by)
    if args.json:
        notes = [*map(with_flags, found.notes)]
        write(as_json(_fit_content(idata, found.problems, risks) | {"notes": notes}))
    else:
        show(fit_text(idata, found, risk_lines(idata, (args.lsl, args.usl), risks)))
    return GOOD if found.ok else UNTRUSTED


def _fit_groups(args: argparse.Namespace, table: pd.DataFrame, options: dict[str, Any]) -> int:
    fits = pb.fit_many(args.formula, table, by=args.by, out=args.out, **options)
    if not fits:
        key, reason = next(iter(fits.failures.items()))
        raise InputError(f'No group could be fitted. For "{key_text(key)}": ' + reason)
    if args.summary is not None:
        _write_summary(fits.summary(), args.summary)
    if args.report is not None:
        folder, limits = made_folder(args.report), given(args, "lsl", "usl")
        for key, idata in fits.items():
            pb.report(idata, folder / f"{file_stem(key)}.html", title=key_text(key), **limits)
    risks = {key: _risks(args, idata, None) for key, idata in fits.items()}
    if args.json:
        write(as_json(_many_content(fits, risks)))
    else:
        lines = {k: risk_lines(fits[k], (args.lsl, args.usl), own) for k, own in risks.items()}
        show(many_text(fits, lines))
    return UNTRUSTED if fits.failures or fits.problems else GOOD


def _risks(args: argparse.Namespace, idata: InferenceData, by: By) -> list[Capability]:
    """With a limit: the overall capability, and that of each pool."""
    if not given(args, "lsl", "usl"):
        return []
    limits, progress = (args.lsl, args.usl), args.progress is None
    return [
        process_capability(idata, limits, own, progress) for own in (True, by) if own is not None
    ]


def _write_summary(table: pd.DataFrame, out: str) -> None:
    labels = pd.DataFrame(table.index.tolist(), columns=table.index.names)
    write_table(beside(labels, table.reset_index(drop=True)), out, format_of(out))


def _fit_content(
    idata: InferenceData, problems: list[str], risks: list[Capability]
) -> dict[str, Any]:
    record, found = record_of(idata), {}
    for name, risk in zip(("capability", "capability_by"), risks, strict=False):
        rows = risk.table.assign(groups=risk.reading or None, draws=risk.draws).to_dict("records")
        keys = risk.table.index.to_frame().to_dict("records")
        pools = [{"key": key} | row for key, row in zip(keys, rows, strict=True)]
        found[name] = pools if risk is not risks[0] else rows[0]
    return {
        "ok": not problems,
        "problems": [*map(with_flags, problems)],
        "formulas": record.spec.formulas,
        "family": record.spec.family,
        "bounds": record.spec.bounds,
        **{name: getattr(record.run, name) for name in ("method", "chains", "draws", "seed")},
        "rows": open_fit(idata).model.fitted_rows,
        "counted_rows": idata.attrs["counted_rows"],
        "dropped_rows": record.spec.dropped,
        "summary": pb.summary(idata).to_dict("index"),
        "priors": pb.priors(idata).to_dict("index"),
        **found,
    }


def _many_content(fits: Fits, risks: dict[Key, list[Capability]]) -> dict[str, Any]:
    def named(key: Key) -> dict[str, Any]:
        return {"key": dict(zip(fits.by, parts_of(key), strict=True))}

    return {
        "ok": not fits.failures and not fits.problems,
        "seed": fits.seed,
        "rows_without_key": fits.dropped,
        "fits": [
            named(key) | _fit_content(idata, fits.problems.get(key, []), risks[key])
            for key, idata in fits.items()
        ],
        "failures": [named(key) | {"error": with_flags(why)} for key, why in fits.failures.items()],
    }
