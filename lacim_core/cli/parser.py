"""The command line's grammar. It imports nothing heavy, so help is instant."""

import argparse
from functools import partial
from typing import NoReturn

from lacim_core import __version__
from lacim_core.errors import InputError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="lacim", description="See, cause and cure spurious correlation.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, model: bool = True) -> argparse.ArgumentParser:
        # No abbreviations: one that works today would break when a later flag shares its start.
        added = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        added.add_argument("--json", action="store_true", help="print one JSON value")
        if model:
            device(added)
            added.add_argument("model", metavar="MODEL", help="a model's folder, or a name from `lacim models`")
        return added

    def device(added: argparse.ArgumentParser) -> None:
        added.add_argument(
            "--device", default="auto", help="cpu, cuda, cuda:N or mps; default: LACIM_DEVICE, or the best"
        )

    def paint(added: argparse.ArgumentParser, flag: str = "--paint", whose: str = "the image") -> None:
        added.add_argument(flag, metavar="NAME", help=f"put {whose} in this context first, such as red or snow")

    def settable(added: argparse.ArgumentParser, help: str) -> None:
        added.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help=help)

    commands.add_parser("app", help="Start the app. --classroom serves a class; further flags go to Streamlit.")
    command("doctor", "Show versions and folders, and check each device against the CPU.", model=False)
    command("models", "List pretrained and saved models.", model=False)

    options = command("options", "List the options that --set takes.", model=False)
    options.add_argument("--dataset", default="digits", help="default: digits")
    options.add_argument("--method", default="", help="default: that of train")

    train = command("train", "Train a model. The same command resumes an interrupted --out.", model=False)
    train.add_argument(
        "--dataset", help="digits (the default), scenes, pets, waterbirds, images, brain-phantom, mri or simulation"
    )
    train.add_argument("--method", help="such as erm or linear; default: lacim-d, with a recorded or learned context")
    train.add_argument("--data", metavar="PATH", help="the dataset's folder")
    train.add_argument("--seed", type=int, help="default: 0")
    device(train)
    settable(train, "see `lacim options`")
    train.add_argument("--recipe", metavar="FILE", help="start from the recipe in a model.json or run.json")
    train.add_argument("--out", metavar="DIR", help="default: a new run under LACIM_HOME, which the app lists")

    crossval = command("crossval", "Hold out each environment, or each fold of subjects, in turn.", model=False)
    crossval.add_argument("--dataset", default="images", help="images (the default) or mri")
    crossval.add_argument("--data", required=True, metavar="PATH", help="the dataset's folder or table")
    crossval.add_argument(
        "--method", nargs="+", action="extend", metavar="METHOD", help="default: linear, and train's default"
    )
    crossval.add_argument(
        "--by", choices=("environment", "subject"), default="environment", help="default: environment"
    )
    crossval.add_argument("--folds", type=_count, default=5, metavar="N", help="with --by subject; default: 5")
    crossval.add_argument("--seed", type=int, default=0, help="default: 0")
    device(crossval)
    crossval.add_argument("--maps", metavar="FILE.zip", help="for scans: each one's answer and map, from its own turn")
    settable(crossval, "goes to each method that has it; see `lacim options`")

    evaluate = command("evaluate", "Measure a model again.")
    evaluate.add_argument("--data", metavar="PATH", help="other data, which is scored whole unless it marks a test set")
    settable(evaluate, "change an option of the dataset, such as test_agreement or backgrounds")

    inspect = command("inspect", "Audit pictures or a cohort of scans before training.", model=False)
    inspect.add_argument("path", metavar="PATH", help="a folder, a zip file, a manifest or a cohort's table")
    inspect.add_argument("--dataset", choices=("images", "mri"), help="default: by what PATH holds")
    inspect.add_argument("--out", metavar="FILE", help="write each file's values as .csv or .xlsx, to edit")
    settable(inspect, "an option of the dataset, such as layout, columns or label")

    shortcuts = command("shortcuts", "Find what goes with the label, and forecast both models.", model=False)
    shortcuts.add_argument("--data", metavar="PATH", help="a folder, a zip file or a manifest")
    shortcuts.add_argument("--dataset", help="default: images, or mri if the data holds only scans")
    shortcuts.add_argument("--words", action="store_true", help="guess names for contexts (downloads 815 MB, once)")
    shortcuts.add_argument("--out", metavar="FILE", help="a .html report, or a .csv table of contexts and weights")
    device(shortcuts)
    settable(shortcuts, "an option as for train, such as confirm, dismiss or network")

    advise = command("advise", "Say what to collect, which labels to check, and what to label first.", model=False)
    advise.add_argument("--data", required=True, metavar="PATH", help="a folder, a zip file or a manifest")
    advise.add_argument("--pool", metavar="FOLDER", help="unlabelled pictures to rank")
    device(advise)
    settable(advise, "an option as for train, such as confirm or tags")

    predict = command("predict", "Classify images or scans.")
    predict.add_argument("--out", metavar="FILE", help="also write the answers as .csv or .xlsx")
    predict.add_argument("files", nargs="+", metavar="FILE", help="or a folder of pictures, at any depth")
    predict.add_argument("--search", action="store_true", help="search for S and Z instead of one encoder pass")
    paint(predict, whose="each image")

    explain = command("explain", "Draw a saliency map.")
    explain.add_argument("file", metavar="FILE")
    explain.add_argument(
        "--with",
        dest="how",
        metavar="METHOD",
        help="gradient, smoothgrad, integrated-gradients, grad-cam, occlusion or patches; default: patches or "
        "grad-cam on a backbone, and otherwise gradient",
    )
    explain.add_argument("--class", dest="label", metavar="NAME", help="explain this class, whatever the answer")
    explain.add_argument("--target", default="prediction", help="prediction, or the s or z unit most tied to the label")
    explain.add_argument("--search", action="store_true", help="explain the search's prediction (occlusion only)")
    explain.add_argument(
        "--out", required=True, metavar="FILE", help="a .png file; for a scan also .nii, .nii.gz or .html"
    )
    explain.add_argument("--atlas", metavar="FILE", help="for the report: a volume of regions in MNI space")
    explain.add_argument("--atlas-names", metavar="FILE", help="a table with the atlas's index and name")
    paint(explain)

    swap = command("swap", "Put a photo's subject in another's surroundings, or decode its S with another's Z.")
    swap.add_argument("file", metavar="FILE", help="gives the subject, or S")
    swap.add_argument("--context", required=True, metavar="FILE", help="gives the surroundings, or Z")
    swap.add_argument("--out", required=True, metavar="FILE", help="a .png file; for a scan also .nii or .nii.gz")
    swap.add_argument("--keep-detail", action="store_true", help="keep what S and Z leave out of the first file")
    paint(swap, whose="the first image")
    paint(swap, "--paint-context", "the second image")

    report = command("report", "Write the finding, the cure and the figures of two models in one file.", model=False)
    report.add_argument("models", nargs=2, metavar="MODEL", help="a plain model, and then the one to set against it")
    report.add_argument("--out", required=True, metavar="FILE", help="a .html file")
    report.add_argument("--data", metavar="PATH", help="other data to score both on, or their own if it has moved")
    device(report)

    export = command("export", "Write a model as ONNX, or its answers with S and Z as a table.")
    export.add_argument(
        "--out", required=True, metavar="FILE", help="a .onnx, .csv or .xlsx file; or .zip for all maps of scans"
    )
    export.add_argument("--small", action="store_true", help="ONNX: weights in 8 bits, for a phone")
    export.add_argument("--data", metavar="PATH", help="for a table: the dataset's folder, in place of the recipe's")

    audit = command("audit", "Find where a classifier of pictures fails, and what it leans on.", model=False)
    audit.add_argument(
        "--data", required=True, metavar="PATH", help="labelled pictures: a folder, zip file or manifest"
    )
    which = audit.add_mutually_exclusive_group(required=True)
    which.add_argument("--predictions", metavar="TABLE", help="with the columns path and prediction")
    which.add_argument("--model", metavar="MODEL", help="an ONNX file, or one of our models")
    audit.add_argument("--out", metavar="FILE", help="write the report as .html")
    audit.add_argument("--classes", type=_names, metavar="A,B", help="in the order of its outputs or numbers")
    audit.add_argument("--size", type=_count, metavar="N", help="ONNX: the side of its pictures, if it takes any")
    audit.add_argument("--mean", type=_numbers, metavar="R,G,B", help="ONNX: taken from pixels in 0-1")
    audit.add_argument("--std", type=_numbers, metavar="R,G,B", help="ONNX: what they are then divided by")
    audit.add_argument("--bgr", action="store_true", help="ONNX: it takes blue, green and red in that order")
    audit.add_argument(
        "--crop", type=float, metavar="SHARE", help="ONNX: of the shorter side, for the centre square; 0 squeezes"
    )
    audit.add_argument("--split", default="auto", help="test, validation, train or all; default: test, if there is one")
    audit.add_argument("--layout", default="auto", help="what each level of folders names; see `lacim inspect`")
    settable(audit, "how to read the pictures, such as columns, or an answer, such as confirm or tags")

    sweep = command("sweep", "Train a grid of runs and write its table. Finished runs are skipped.", model=False)
    sweep.add_argument("file", metavar="FILE.toml")
    sweep.add_argument("--out", metavar="DIR", help="default: under LACIM_HOME, where the app finds it")
    sweep.add_argument(
        "--workers", type=_count, metavar="N", help="runs at a time; default: one for each core, up to 8"
    )
    device(sweep)
    sweep.add_argument("--slurm", metavar="PARTITION", help="run on SLURM, through submitit")
    sweep.add_argument("--slurm-minutes", type=_count, default=60, metavar="N", help="for each run; default: 60")
    sweep.add_argument("--slurm-cpus", type=_count, default=1, metavar="N", help="for each run; default: 1")
    sweep.add_argument(
        "--slurm-gpus", type=partial(_count, least=0), default=0, metavar="N", help="for each run; default: none"
    )
    return parser


def settings(given: list[str]) -> dict[str, str]:
    """The values of every --set."""
    if wrong := [setting for setting in given if "=" not in setting]:
        raise InputError(f"--set {wrong[0]}: write it as KEY=VALUE")
    return {name.strip(): value.strip() for name, _, value in (setting.partition("=") for setting in given)}


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _numbers(text: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{text!r} is not one number, or three with commas between them") from error


def _count(text: str, least: int = 1) -> int:
    if not text.isdecimal() or int(text) < least:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of {least} or more")
    return int(text)
