"""The entry point: commands, errors and exit status."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Annotated, Any

import typer

from jaxvir.core.errors import JaxvirError, UsageError
from jaxvir.formats.display import encodable
from jaxvir_cli import exporting, files, learning, messages, predicting, printing, reviewing, teaching

_COMMANDS = (
    predicting.predict,
    reviewing.review,
    teaching.teach,
    learning.fit,
    learning.evaluate,
    learning.crossval,
    files.inspect,
    files.download,
    exporting.export,
    predicting.demo,
)
_FAILED, _WRONG_USAGE, _INTERRUPTED = 1, 2, 130
_OUT_OF_MEMORY = "Error: out of memory. Stop other work on this machine, or give a fit a smaller --batch-size."


def _exit_saying(message: str, status: int) -> typer.Exit:
    typer.echo(encodable(message), err=True)
    return typer.Exit(status)


@contextmanager
def _explaining_failure() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # Typer ends quietly, as `| head` expects
    except UsageError as error:
        raise _exit_saying(f"Error: {error}", _WRONG_USAGE) from error
    except (JaxvirError, OSError) as error:
        raise _exit_saying(f"Error: {error}", _FAILED) from error
    except KeyboardInterrupt as interrupt:
        raise _exit_saying(f"Interrupted. {interrupt}", _INTERRUPTED) from interrupt
    except Exception as error:
        from jaxvir.compute import machine

        if isinstance(error, MemoryError) or machine.is_out_of_memory(error):
            raise _exit_saying(_OUT_OF_MEMORY, _FAILED) from error
        raise


def _tune_process() -> None:
    """What only a process's owner may decide. It must come before any thread, and before JAX starts."""
    from jaxvir.compute import allocator, machine
    from jaxvir.core.parallel import let_idle_threads_sleep

    allocator.keep_freed_memory()
    allocator.collect_garbage_seldom()
    let_idle_threads_sleep()
    machine.share_accelerator()


def _as_command(function: Callable[..., None], owns_process: bool) -> Callable[..., None]:
    @wraps(function)
    def command(**options: Any) -> None:
        with _explaining_failure(), printing.reserving_stdout(), messages.showing_messages():
            if owns_process:
                _tune_process()
            function(**options)

    return command


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        printing.line(version("jaxvir"))
        raise typer.Exit


def _common_options(
    version: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_show_version)] = False,
) -> None:
    pass


def _make_app(*, owns_process: bool) -> typer.Typer:
    made = typer.Typer(
        help="Identify viruses in transmission electron micrographs. A research tool, not a diagnostic device.",
        callback=_common_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,  # plain help starts in a third of the time
    )
    for function in _COMMANDS:
        made.command()(_as_command(function, owns_process))
    return made


app = _make_app(owns_process=False)  # for running a command inside another program


def main() -> None:
    printing.divert_native_output()
    _make_app(owns_process=True)()
