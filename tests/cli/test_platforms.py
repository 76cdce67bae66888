"""The command under Kubernetes' variables, and on a Python without POSIX, as on Windows."""

import pytest

from tests.processes import at_python_start, http, run, run_json, running

WITHOUT_POSIX = """
    import os, select, signal, socket, sys
    import platformdirs  # It goes by sys.platform, and on Windows would not load its module for Unix.

    for name in "fcntl resource termios tty pty pwd grp syslog".split():
        sys.modules[name] = None
    for module, names in {
        os: "sched_getaffinity nice fork getuid geteuid getgid killpg setsid setpgid sysconf chown "
        "register_at_fork statvfs mkfifo pread pwrite fdatasync O_DIRECTORY O_NOFOLLOW O_NONBLOCK",
        signal: "SIGHUP SIGKILL SIGALRM SIGPIPE SIGPROF SIGUSR1 SIGCHLD SIGWINCH SIGQUIT SIG_BLOCK "
        "alarm setitimer pthread_kill pthread_sigmask",
        select: "poll epoll",
    }.items():
        for name in names.split():
            vars(module).pop(name, None)
"""


@pytest.fixture
def windows(tmp_path):
    return at_python_start(tmp_path, WITHOUT_POSIX)


def test_every_command_works_through_a_server_without_posix(service, client, windows, tmp_path):
    one, other = service.folder / "1.png", service.folder / "2.png"
    for arguments in (
        ("add", one, "--id", "one"),
        ("update", "one", "--metadata", "{}"),
        ("get", "one"),
        ("list",),
        ("search", one, "--html", tmp_path / "hits.html"),
        ("compare", one, other),
        ("inspect", one, "--plot", tmp_path / "plot.svg"),
        ("duplicates",),
        ("monitor", "--against", "default", "--state", tmp_path / "state"),
        ("check", "--recall"),
        ("status",),
        ("collections",),
        ("delete", "one"),
    ):
        run(*arguments, "--server", service.address, SHAPESEEK_COLLECTION=client.collection, **windows)


def test_a_command_that_needs_a_store_names_wsl(windows, tmp_path):
    for command in (
        "demo",
        "up",
        "serve",
        "index .",
        "worker",
        "evaluate .",
        "list",
        "check",
        "backup b.zip",
    ):
        assert "run it in WSL" in run(*command.split(), status=1, cwd=tmp_path, **windows).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["site"]


def test_ctrl_c_that_is_swallowed_ends_a_command_without_posix(windows, service, tmp_path):
    code = """
    import time, weakref

    def swallow(event, about):
        if event == "import" and about[0] == "grpc":
            weakref.finalize(set(), signal.raise_signal, signal.SIGINT)
            while True:
                time.sleep(0.01)

    sys.addaudithook(swallow)
    """
    (tmp_path / "more").mkdir()
    variables = at_python_start(tmp_path / "more", WITHOUT_POSIX + code)
    assert run("status", "--server", service.address, status=130, **variables).stderr == ""


def test_kubernetes_service_variables_are_not_taken_for_settings(tmp_path):
    variables = {
        "SHAPESEEK_PORT": "tcp://127.0.0.1:50051",
        "SHAPESEEK_PORT_50051_TCP": "tcp://127.0.0.1:50051",
        "SHAPESEEK_SERVICE_HOST": "127.0.0.1",
        "SHAPESEEK_HTTP_PORT": "tcp://127.0.0.1:8080",
    }
    with running("up", "--store", tmp_path, "--port", 0, **variables) as up:
        assert http(up.http_port, "/health")[0] == 200
        assert run_json("status", "--server", up.address, **variables)[0]["images"] == 0
    # With no --port, it gets as far as the next mistake.
    assert "needs a key" in run("serve", "--host", "0.0.0.0", status=1, cwd=tmp_path, **variables).stderr
    assert "SHAPESEEK_PORT" in run("serve", status=2, SHAPESEEK_PORT="http").stderr
