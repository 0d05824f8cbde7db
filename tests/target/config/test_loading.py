import json
import pickle

import numpy as np
import pytest

from simt.support.errors import SimtError
from simt.target.config import config_names, key_docs, load_config
from simt.target.keys import Flag, Integer


def refusal(*arguments):
    with pytest.raises(SimtError) as caught:
        load_config(*arguments)
    return caught.value


def write(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


@pytest.mark.parametrize("name", config_names())
def test_built_in_configs_set_every_key_and_survive_storage(name):
    config = load_config(name)
    assert config.name == name
    assert config.description
    assert list(config) == [entry.key for entry in key_docs()]
    stored = load_config(json.loads(json.dumps(config.to_dict())))
    for copy in (stored, pickle.loads(pickle.dumps(config)), load_config(config)):
        assert (copy, copy.name, copy.description, hash(copy)) == (
            config,
            name,
            config.description,
            hash(config),
        )


def test_a_config_is_read_only():
    config = load_config()
    with pytest.raises(TypeError):
        config["cores"] = 2
    with pytest.raises(AttributeError):
        config.name = "other"


def test_a_stored_config_takes_later_keys_from_radiance():
    config = load_config({"format": 1, "name": "old", "description": "", "cores": 2, "barrier.scope": "core"})
    assert dict(config) == {**load_config(), "cores": 2, "barrier.scope": "core"}
    assert refusal({"format": 2, "future": 1}).cure == "upgrade simt"


def test_files_extend_names_and_relative_paths(tmp_path):
    write(tmp_path / "base.toml", 'extends = "vortex"\nwarps = 2\ncores = 2')
    config = load_config(write(tmp_path / "sub" / "mine.toml", 'extends = "../base.toml"\nwarps = 4'))
    assert config.name == "mine"
    assert dict(config) == {**load_config("vortex"), "warps": 4, "cores": 2}


def test_a_users_file_extends_radiance_even_under_that_name(tmp_path):
    assert dict(load_config(write(tmp_path / "radiance.toml", "warps = 2"))) == {**load_config(), "warps": 2}


def test_a_circle_of_files_is_refused(tmp_path):
    write(tmp_path / "a.toml", 'extends = "b.toml"')
    assert "b.toml -> a.toml -> b.toml" in refusal(write(tmp_path / "b.toml", 'extends = "./a.toml"')).cause


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_files_load_as_any_editor_saves_them(tmp_path, encoding, newline):
    path = tmp_path / "mine.toml"
    path.write_bytes(newline.join(["# café", "warps = 2", "[barrier]", 'scope = "core"']).encode(encoding))
    assert dict(load_config(path)) == {**load_config(), "warps": 2, "barrier.scope": "core"}


@pytest.mark.parametrize("value", [2, "2", " 2 ", "02", "0x2", 2.0, np.int64(2)])
def test_overrides_may_be_typed_or_text(value):
    cores = load_config("radiance", {"cores": value})["cores"]
    assert (cores, type(cores)) == (2, int)


@pytest.mark.parametrize(
    "value", [0, -1, 17, 10**400, 1.5, "many", "", "nan", "inf", True, None, [2], {"a": 2}]
)
def test_an_absurd_value_is_refused_with_the_limits(value):
    assert "from 1 to 16" in refusal("radiance", {"cores": value}).cure


def test_other_kinds_of_key():
    assert [Integer(1, 8, "", power_of_two=True).parse(value) for value in (4, 6, 16)] == [4, None, None]
    assert [Flag("").parse(value) for value in (True, "False", "maybe")] == [True, False, None]
    assert "cluster, core" in refusal("radiance", {"barrier.scope": "warp"}).cure


@pytest.mark.parametrize(
    ("key", "nearest"),
    [("coers", "cores"), ("WARPS", "warps"), ("smem.size_kb", "smem.size_kib"), ("smem.lanes", "lanes")],
)
def test_an_unknown_key_suggests_the_nearest(key, nearest):
    assert f"did you mean '{nearest}'" in refusal("radiance", {key: 1}).cure


def test_rules_apply_to_the_final_values(tmp_path):
    path = write(tmp_path / "mine.toml", "[smem]\nsize_kib = 256\nwindow_kib = 128")
    assert "smem.window_kib = 128" in refusal(path).cause
    assert load_config(path, {"smem.window_kib": 512})["smem.size_kib"] == 256


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cores = 2\nwarps 4", "line 2"),
        ("", "sets nothing"),
        ('extends = "VORTEX"', "did you mean 'vortex'"),
        ("extends = 3", "must be text"),
        ('extends = "vortx"', "did you mean 'vortex'"),
        ('extends = "gone.toml"', "no such config file"),
        ('"smem.size_kib" = 8\n[smem]\nsize_kib = 16', "set twice"),
        ("cores = " + "[" * 5000, "not valid TOML"),
        ("#" * (1 << 21), "limit is 1 MiB"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_file_is_explained(tmp_path, text, message):
    assert message in str(refusal(write(tmp_path / "mine.toml", text)))


def test_a_bad_source_is_explained(tmp_path):
    assert refusal("radience").cure == "did you mean 'radiance'?"
    assert "folder" in refusal(tmp_path).cause
    for source in ("", "x" * 5000, "x" * 5000 + ".toml", "a\0.toml", None):
        assert refusal(source).cure
