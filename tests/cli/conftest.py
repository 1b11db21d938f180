import pytest

from mdlimage.cli import main


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs a command line in an empty folder; returns its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        try:
            status = main([*line.split(), *map(str, more)])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def refused(command, tmp_path):
    """Returns the one line of a command that must fail and change no file."""

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    def run(line):
        before = contents()
        status, _, errors = command(line)
        assert status != 0
        assert errors.count("\n") == 1
        assert contents() == before
        return errors

    return run
