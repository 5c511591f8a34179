"""``pybstan fit``."""

import argparse
from typing import Any

import pandas as pd

import pybstan as pb
from pybstan.cli.arguments import FIT_OPTIONS, given
from pybstan.cli.outputs import as_json, check_extension, check_limits, check_outputs, write
from pybstan.cli.reading.table import table_to_fit
from pybstan.cli.terminal import GOOD, UNTRUSTED, show, with_flags
from pybstan.cli.text import fit_text, many_text
from pybstan.cli.writing import beside, format_of, write_table
from pybstan.errors import InputError
from pybstan.fitting import checked_arguments
from pybstan.many import Fits
from pybstan.many.folder import made_folder
from pybstan.many.keys import Key, file_stem, key_text, parts_of
from pybstan.results.fitted import InferenceData, record_of


def run(args: argparse.Namespace) -> int:
    options = given(args, *FIT_OPTIONS)
    spec, _ = checked_arguments(args.formula, **{k: options[k] for k in options if k != "progress"})
    check_limits(args.lsl, args.usl)
    if given(args, "lsl", "usl") and args.report is None:
        raise InputError("--lsl and --usl show in the report. Add --report FILE.")
    check_outputs([args.data], args.out, args.report, folder=bool(args.by))
    check_outputs([args.data, args.out, args.report], args.summary)
    format_of(args.summary)
    if not args.by:
        check_extension(args.out, "the fit as netCDF; --summary writes its estimates", [".nc"])
        check_extension(args.report, "an HTML page", [".html"])
    return (_fit_groups if args.by else _fit_one)(args, table_to_fit(args, spec), options)


def _fit_one(args: argparse.Namespace, table: pd.DataFrame, options: dict[str, Any]) -> int:
    idata = pb.fit(args.formula, table, **options)
    if args.out is not None:
        pb.save(idata, args.out)
    if args.summary is not None:
        _write_summary(pb.summary(idata).rename_axis("label"), args.summary)
    if args.report is not None:
        pb.report(idata, args.report, **given(args, "lsl", "usl"))
    found = pb.diagnose(idata, **given(args, "progress"))
    if args.json:
        notes = [*map(with_flags, found.notes)]
        write(as_json(_fit_content(idata, found.problems) | {"notes": notes}))
    else:
        show(fit_text(idata, found))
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
    if args.json:
        write(as_json(_many_content(fits)))
    else:
        show(many_text(fits))
    return UNTRUSTED if fits.failures or fits.problems else GOOD


def _write_summary(table: pd.DataFrame, out: str) -> None:
    labels = pd.DataFrame(table.index.tolist(), columns=table.index.names)
    write_table(beside(labels, table.reset_index(drop=True)), out, format_of(out))


def _fit_content(idata: InferenceData, problems: list[str]) -> dict[str, Any]:
    record = record_of(idata)
    return {
        "ok": not problems,
        "problems": [*map(with_flags, problems)],
        "formulas": record.spec.formulas,
        "family": record.spec.family,
        "bounds": record.spec.bounds,
        **{name: getattr(record.run, name) for name in ("method", "chains", "draws", "seed")},
        "rows": idata["observed_data"].sizes["row"],
        "counted_rows": idata.attrs["counted_rows"],
        "dropped_rows": record.spec.dropped,
        "summary": pb.summary(idata).to_dict("index"),
        "priors": pb.priors(idata).to_dict("index"),
    }


def _many_content(fits: Fits) -> dict[str, Any]:
    def named(key: Key) -> dict[str, Any]:
        return {"key": dict(zip(fits.by, parts_of(key), strict=True))}

    return {
        "ok": not fits.failures and not fits.problems,
        "seed": fits.seed,
        "rows_without_key": fits.dropped,
        "fits": [
            named(key) | _fit_content(idata, fits.problems.get(key, []))
            for key, idata in fits.items()
        ],
        "failures": [named(key) | {"error": with_flags(why)} for key, why in fits.failures.items()],
    }
