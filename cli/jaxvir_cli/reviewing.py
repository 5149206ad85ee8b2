"""review."""

import os
import threading
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from jaxvir_cli import options as o
from jaxvir_cli import particle_options, printing

_SECONDS_TO_STOP = 1


def review(
    folder: Annotated[Path, Argument(help="Micrographs, perhaps in sub-folders.", exists=True, file_okay=False)],
    name: Annotated[
        str, Option(help="Of the model that Teach saves.  [default: FOLDER-review]", show_default=False)
    ] = "",
    base: o.Base = None,
    checkpoints: o.Checkpoints = Path("checkpoints"),
    picks: particle_options.Picks = None,
    pixel_size: o.PixelSize = None,
    force_pixel_size: o.ForcePixelSize = False,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace a model or a report that it did not write.")
    ] = False,
    port: Annotated[int | None, Option(help="[default: 8765, or any that is free]", min=0, max=65535)] = None,
    browser: Annotated[bool, Option(help="Open the page, unless this is an SSH session.")] = True,
) -> None:
    """Check and correct particles on a local page, teach a model with them, and write the report."""
    import webbrowser

    from jaxvir.core.progress import log
    from jaxvir.images.reader import PixelSize
    from jaxvir.review.folder import Folder
    from jaxvir.review.model_home import ModelHome
    from jaxvir.review.serving import Server
    from jaxvir.review.session import Session
    from jaxvir.review.teaching import Tutor
    from jaxvir.workflows.teach import base_model
    from jaxvir.workflows.teacher import Destination

    model = base_model(base, checkpoints)
    images = Folder(folder, PixelSize(pixel_size, force_pixel_size), picks, model)
    home = ModelHome(Destination(checkpoints, name, overwrite), folder, model)
    session = Session(images, Tutor(images, model, home), overwrite)
    server = Server(session, port)
    session.searcher.start()
    printing.line(server.address)
    log.info("Open that address. Each action is saved at once, and Ctrl-C stops.")
    if "SSH_CONNECTION" in os.environ:
        log.info(f"First, on your own computer: ssh -N -L {server.port}:127.0.0.1:{server.port} USER@THIS-MACHINE")
    elif browser:
        threading.Thread(target=webbrowser.open, args=[server.address_for_one_visit()], daemon=True).start()
    server.run()
    log.info("Stopped. All corrections are saved.")
    if not session.stop(_SECONDS_TO_STOP):
        os._exit(0)  # a network that is still running would crash the interpreter as it shuts down
