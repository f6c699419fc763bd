"""Reports a command's expected failures as one line and a non-zero exit status."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from mmedge.utils.errors import MMEdgeError
from mmedge.utils.redaction import redact_credentials

INTERRUPTED_EXIT_STATUS = 130  # the shell's status for Ctrl-C


@contextmanager
def handle_cli_errors() -> Iterator[None]:
    """Send the "mmedge" logger to standard error, and convert expected exceptions to `SystemExit`."""
    logger, handler = logging.getLogger("mmedge"), logging.StreamHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    was_propagating, logger.propagate = logger.propagate, False
    try:
        yield
    except MMEdgeError as error:
        # A data loader's worker process prepends its traceback to the message.
        raise SystemExit(f"mmedge: {str(error).rpartition('MMEdgeError: ')[2].strip()}") from None
    except OSError as error:
        prefix = f"{error.filename}: " if error.filename else ""
        raise SystemExit(f"mmedge: {redact_credentials(prefix)}{error.strerror or error}") from None
    except KeyboardInterrupt:
        raise SystemExit(INTERRUPTED_EXIT_STATUS) from None
    finally:
        logger.removeHandler(handler)
        logger.propagate = was_propagating
