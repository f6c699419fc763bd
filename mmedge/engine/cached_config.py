"""A config that runs the code formatter once."""

from typing import Self

from mmengine import Config


class CachedTextConfig(Config):
    """Cache `pretty_text` until the config's contents change.

    Formatting with yapf takes up to several seconds. A runner reads the text four times at startup, and again for each
    checkpoint.
    """

    @classmethod
    def from_config(cls, config: Config) -> Self:
        """Return a shallow copy of `config`."""
        cached_config = cls.__new__(cls)
        cached_config.__dict__.update(config.__dict__)
        return cached_config

    @property
    def pretty_text(self) -> str:
        attributes = self.__dict__  # Config.__setattr__ would store the cache as a config field
        cache_key = repr(self.to_dict())
        if attributes.get("_cache_key") != cache_key:
            attributes.update(_cached_text=super().pretty_text, _cache_key=cache_key)
        return attributes["_cached_text"]
