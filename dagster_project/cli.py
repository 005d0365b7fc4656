"""The command line. Each module of `commands` holds the command of its name."""

import atexit
import gc
import sys
import warnings

import typer

from cellwake.discovery import modules_of
from cellwake.errors import CellwakeWarning, InputError, describe


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Cell types, spillover, T-cell trails and marker panels for a cohort of tumour sections.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    app.callback()(_options)
    for module in modules_of("dagster_project.commands"):
        app.command()(getattr(module, module.__name__.rpartition(".")[2]))
    return app


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"cellwake {version('cellwake')}")
        raise typer.Exit


def _options(
    version: bool = typer.Option(False, "--version", callback=_print_version, help="Print the version."),
) -> None:
    pass


def _report_fault(kind: type[BaseException], error: BaseException, trace: object) -> None:
    advice = "This is a fault in cellwake. Please report it, with what PYTHONDEVMODE=1 then prints."
    print(f"Error: {describe(error)}\n{advice}", file=sys.stderr)


def main() -> None:
    gc.set_threshold(100_000)  # a large cohort's records are many objects and no garbage
    atexit.register(gc.freeze)  # nor need they be searched on the way out
    standard = warnings.formatwarning
    warnings.formatwarning = lambda message, category, *place: (
        f"Warning: {message}\n" if category is CellwakeWarning else standard(message, category, *place)
    )
    try:
        build_app()(prog_name="cellwake")
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
    except Exception:
        if not sys.flags.dev_mode:
            sys.excepthook = _report_fault
        raise


if __name__ == "__main__":
    main()
