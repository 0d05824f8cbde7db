"""Machine descriptions: their keys, their files and their checks."""

from simt._config.config import Config
from simt._config.keys import KeyDoc
from simt._config.loading import config_names, key_docs, load_config

__all__ = ["Config", "KeyDoc", "config_names", "key_docs", "load_config"]
