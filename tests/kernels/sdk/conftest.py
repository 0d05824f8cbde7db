import pytest

import simt


@pytest.fixture
def execute(tmp_path):
    """Run C++ text as the hardware would branch, with arrays loaded to and dumped from its variables."""

    def execute(text, loads=(), tiles=None, settings=None, *, timed=False, status="ok"):
        source = tmp_path / "kernel.cpp"
        source.write_text("#include <simt.h>\n" + text)
        dumps = {name: f"{name}:{layout}" for name, layout in (tiles or {}).items()}
        run = simt.run(source, settings=settings, loads=loads, dumps=dumps, strict=True, functional=not timed)
        assert (run.status, list(run.findings)) == (status, []), run.message
        return run

    return execute
