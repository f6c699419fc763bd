"""The site configuration: cameras, event rules and outputs. See docs/cameras.md."""

import os
import re
from collections.abc import Mapping, Sequence, Set
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import msgspec
import numpy as np
from msgspec import Meta
from msgspec.structs import asdict, force_setattr, replace

from mmedge.core.types import Fraction, Polygon
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.file_names import escape_undecodable_bytes
from mmedge.utils.redaction import redact_credentials
from mmedge.utils.tls import TlsConfig, create_ssl_context
from mmedge.video.discovery import find_files
from mmedge.video.network import Transport
from mmedge.video.urls import get_device_path, get_display_name, is_live_source, is_url, is_webcam_index, validate_url

MAX_CAMERAS = 256
Seconds = Annotated[float, Meta(ge=0, le=86_400)]
Rate = Annotated[float, Meta(ge=0.5, le=1000)]
Zones = Annotated[dict[str, Polygon], Meta(max_length=64)]


class Source(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    url: str  # a URL, a webcam, a file or a directory
    rate: Rate | None = None
    zones: Zones = {}  # if not empty, only people inside a zone raise events
    ignore: Zones = {}
    name: str = ""
    rotation: int = 0  # degrees, clockwise
    crop: tuple[Fraction, Fraction, Fraction, Fraction] | None = None  # x1, y1, x2, y2 in the rotated frame
    transport: Transport = "auto"
    tls: TlsConfig = TlsConfig()
    proxy: str | None = None  # None for the site's; empty for a direct connection

    def __post_init__(self) -> None:
        if self.rotation not in (0, 90, 180, 270):
            raise ValueError(f"`rotation` must be 0, 90, 180 or 270 degrees clockwise, got {self.rotation}")
        if self.crop and not (self.crop[0] < self.crop[2] and self.crop[1] < self.crop[3]):
            raise ValueError(f"`crop` must be [x1, y1, x2, y2] with x1 < x2 and y1 < y2, got {list(self.crop)}")

    def __repr__(self) -> str:
        return f"Source({self.name!r})"  # omits `url`, which can contain a password

    @property
    def is_live(self) -> bool:
        return is_live_source(self.url)


class Rule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The event settings of one action. A field that is None defaults to the site's value."""

    threshold: Fraction | None = None
    min_duration: Seconds | None = None
    end_after: Seconds | None = None


class _SiteFields(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    cameras: Annotated[dict[str, Source | str], Meta(max_length=MAX_CAMERAS)] = {}
    model: str | None = None
    actions: dict[str, Rule | Literal[""] | None] | list[str] | None = None  # those that raise events; None for all
    threshold: Fraction | None = None  # None for the bundle's thresholds
    min_duration: Seconds = 0.3
    end_after: Seconds = 1.0
    smoothing: Seconds = 0.2
    rate: Rate | None = None  # the maximum number of analysed frames per second; None for the model's frame rate
    max_lag: Annotated[float, Meta(gt=0, le=60)] = 0.3
    timeout: Annotated[float, Meta(ge=0.5, le=600)] = 5
    events: str | None = None
    mqtt: str | None = None
    mqtt_tls: TlsConfig = TlsConfig()
    web: str | None = None
    data_directory: str | None = None  # of the event store; None for the user's state directory
    proxy: str | None = None  # the HTTP proxy of the cameras; None for direct connections


class Site(_SiteFields, frozen=True, kw_only=True):
    """Its arguments take the same values as the site file. An invalid one raises `MMEdgeError`."""

    def __post_init__(self) -> None:
        for name, value in asdict(_convert_fields(self, "The site")).items():
            force_setattr(self, name, value)

    def __repr__(self) -> str:
        return f"Site(cameras={list(self.cameras)})"  # omits the URLs, which can contain passwords

    @classmethod
    def from_mapping(cls, fields: Any, origin: str = "The site") -> Self:
        """Validate and convert the built-in values in `fields`. Error messages start with `origin`."""
        return cls(**asdict(_convert_fields(fields, origin)))

    @classmethod
    def read(cls, path: str | PathLike[str]) -> Self:
        """Load a site file. Resolve its paths against its directory, and expand ${NAME} variables in its URLs."""
        from mmedge.runtime.config.yaml_loader import read_yaml

        site = cls.from_mapping(read_yaml(Path(path)), str(path))
        directory = Path(path).parent

        def resolve_ca_file(tls: TlsConfig) -> TlsConfig:
            return replace(tls, ca_file=tls.ca_file and str(directory / tls.ca_file))

        def resolve_source_url(source: Source) -> Source:
            url = _expand_environment_variables(source.url)
            if is_webcam_index(url) and not (directory / url).exists():
                url = get_device_path(url)
            elif is_webcam_index(url) or not is_live_source(url):
                url = str(directory / url)
            proxy = source.proxy and _expand_environment_variables(source.proxy)
            return replace(source, url=url, tls=resolve_ca_file(source.tls), proxy=proxy)

        return replace(
            site,
            cameras={name: resolve_source_url(_convert_to_source(camera)) for name, camera in site.cameras.items()},
            model=site.model and str(directory / site.model),
            events=site.events and str(directory / site.events),
            mqtt=site.mqtt and _expand_environment_variables(site.mqtt),
            mqtt_tls=resolve_ca_file(site.mqtt_tls),
            data_directory=site.data_directory and str(directory / site.data_directory),
            proxy=site.proxy and _expand_environment_variables(site.proxy),
        )

    @property
    def rules(self) -> dict[str, Rule] | None:
        actions = dict.fromkeys(self.actions) if isinstance(self.actions, list) else self.actions
        return None if actions is None else {name: rule or Rule() for name, rule in actions.items()}

    def resolve_sources(self, extra_urls: Sequence[str] = ()) -> list[Source]:
        """Return `cameras` and `extra_urls`, with directories expanded to videos. Live sources get unique names."""
        cameras = [replace(_convert_to_source(camera), name=name) for name, camera in self.cameras.items()]
        sources: list[Source] = []
        for source in (*cameras, *map(_create_unnamed_source, extra_urls)):
            url = f"./{source.url}" if _is_numbered_path(source.url) else source.url
            source = replace(source, url=url, rate=source.rate or self.rate)
            if source.is_live:
                source = _validate_connection(source, self.proxy) if is_url(source.url) else source
                names = (source.name, *(f"{source.name} ({number})" for number in range(2, len(sources) + 3)))
                used_names = {other.name for other in sources}
                sources.append(replace(source, name=next(name for name in names if name not in used_names)))
            else:
                sources += _expand_file_source(source)
        if not sources:
            raise MMEdgeError("No source was specified. Pass a video, a directory, a camera, or a site with `cameras`.")
        if (camera_count := sum(source.is_live for source in sources)) > MAX_CAMERAS:
            raise MMEdgeError(f"At most {MAX_CAMERAS} cameras are supported, got {camera_count}.")
        return [replace(source, name=escape_undecodable_bytes(source.name)) for source in sources]


def _convert_fields(fields: Any, origin: str) -> _SiteFields:
    try:
        return msgspec.convert(_convert_to_yaml_values(fields), _SiteFields, strict=False)
    except msgspec.ValidationError as error:
        raise MMEdgeError(redact_credentials(f"{origin} is not valid: {error}.")) from None


def _convert_to_yaml_values(value: Any) -> Any:
    """Return `value` as `read_yaml` would load it, with dicts, lists and a string for each number or path."""
    if isinstance(value, msgspec.Struct):
        value = asdict(value)
    elif isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _convert_to_yaml_values(item) for key, item in value.items()}
    if isinstance(value, list | tuple | Set):
        return [_convert_to_yaml_values(item) for item in value]
    if isinstance(value, PathLike):
        return os.fspath(value)
    return str(value) if type(value) in (int, float) else value


def _is_numbered_path(url: str) -> bool:
    """Return whether `url` is both a webcam index and an existing path, which takes precedence."""
    return is_webcam_index(url) and Path(url).exists()


def _create_unnamed_source(url: str) -> Source:
    return Source(url, name=url if _is_numbered_path(url) else get_display_name(url))


def _validate_connection(source: Source, site_proxy: str | None) -> Source:
    """Return `source` with its normalized URL and its effective proxy. Raise if its settings cannot be applied."""
    url = validate_url(source.url)
    if proxy := site_proxy if source.proxy is None else source.proxy:
        if not proxy.lower().startswith("http://"):
            raise MMEdgeError("`proxy` must match http://[USER:PASSWORD@]HOST[:PORT].")
        proxy = validate_url(proxy, "`proxy`")
    if source.transport == "udp" and (proxy or not url.startswith("rtsp://")):
        raise MMEdgeError(f"{source.name} sets `transport: udp`, which requires an rtsp:// URL and no `proxy`.")
    if source.tls != TlsConfig():
        if url.startswith("rtsp://"):
            raise MMEdgeError(f"{source.name} sets `tls`, but rtsp:// is not encrypted. Use an rtsps:// URL.")
        create_ssl_context(source.tls)  # fails early on an invalid `ca_file`
    return replace(source, url=url, proxy=proxy)


def _convert_to_source(camera: Source | str) -> Source:
    return Source(camera) if isinstance(camera, str) else camera


def _expand_file_source(source: Source) -> list[Source]:
    root = Path(source.url)
    try:
        root.stat()  # unlike `exists`, this reports the cause
    except (OSError, ValueError) as error:  # the path may be a mistyped URL with a password
        reason = error.strerror if isinstance(error, OSError) else "Invalid path"
        raise MMEdgeError(f"Cannot read the video {redact_credentials(source.url)}: {reason}.") from None
    if not root.is_dir():
        return [source]
    if not (paths := list(find_files(root))):
        raise MMEdgeError(f"The directory {root} contains no video files.")
    return [replace(source, url=str(path), name=str(source.name / path.relative_to(root))) for path in paths]


def _expand_environment_variables(text: str) -> str:
    def get_variable(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise MMEdgeError(f"The site uses the environment variable {match[1]}, which is not set.")
        return os.environ[match[1]]

    return re.sub(r"\$\{(\w+)\}", get_variable, text)
