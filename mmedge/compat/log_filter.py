"""Suppresses warnings from mmdeploy, MMEngine and the tracer about optional parts, registries and static shapes."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from mmengine.logging import MMLogger


def _is_error(record: logging.LogRecord) -> bool:
    return record.levelno >= logging.ERROR


@contextmanager
def suppress_non_error_logs() -> Iterator[None]:
    loggers = {MMLogger.get_current_instance(), MMLogger.get_instance("mmdeploy")}
    for logger in loggers:
        logger.addFilter(_is_error)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        for logger in loggers:
            logger.removeFilter(_is_error)
