"""Machine descriptions: their keys, their files and their checks."""

from simt.target.config.config import Config
from simt.target.config.loading import config_names, key_docs, load_config
from simt.target.keys import KeyDoc

__all__ = ["Config", "KeyDoc", "config_names", "key_docs", "load_config"]
