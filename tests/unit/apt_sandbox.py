"""A throw-away root for the real apt and dpkg, and signed repositories of tiny packages on loopback.

With the `sandbox` fixture:

    repo = sandbox.repository("cuda", origin="NVIDIA", label="NVIDIA CUDA")
    repo.publish(Deb("libnccl2", "2.28.3-1", {"Depends": "libc6"}, files={"usr/lib/libnccl.so.2": ""}))
    sandbox.add_source(repo)                    # or hand repo.spec() to the code under test
    sandbox.run("apt-get", "update")
    sandbox.run("apt-get", "install", "-y", "libnccl2")

While the fixture lives, the environment points apt, dpkg and dpkg-query at `sandbox.root`. Maintainer scripts run
without a chroot, so they must write below "$DPKG_ROOT" only.
"""

import atexit
import base64
import email.utils
import functools
import gzip
import hashlib
import http.server
import os
import shutil
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

CODENAME = "bookworm"
TOOLS = ("apt-get", "dpkg-deb", "gpg", "gpgconf")


def _output(*argv, stdin=None):
    result = subprocess.run([str(word) for word in argv], input=stdin, capture_output=True, timeout=60, check=False)
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout


def _write(path, content, mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    path.chmod(mode)
    return path


@functools.cache
def architecture():
    return _output("dpkg", "--print-architecture").decode().strip()


@functools.cache
def _gnupg_home():
    # Not below tmp_path, which can be too long for the agent's socket.
    home = tempfile.mkdtemp(prefix="gnupg-")
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    atexit.register(subprocess.run, ["gpgconf", "--homedir", home, "--kill", "gpg-agent"])
    return home


def gpg(*arguments, stdin=None):
    quiet = ("--batch", "--pinentry-mode", "loopback", "--passphrase", "")
    return _output("gpg", "--homedir", _gnupg_home(), *quiet, *arguments, stdin=stdin)


class SigningKey:
    """A key made in 2020. With `subkey_expires` (a date, or "never") a subkey does the signing."""

    def __init__(self, name, subkey_expires=None, algorithm="ed25519"):
        then = ("--faked-system-time", "20200101T000000!", "--status-fd", "1", "--yes")
        made = gpg(*then, "--quick-generate-key", f"{name} <{name}@example.org>", algorithm, "sign", "never")
        self.fingerprint = self.signer = self._created(made)
        if subkey_expires:
            made = gpg(*then, "--quick-add-key", self.fingerprint, algorithm, "sign", subkey_expires)
            self.signer = self._created(made)

    @staticmethod
    def _created(status):
        return next(line.split()[3] for line in status.decode().splitlines() if "KEY_CREATED" in line)

    def export(self, armor=True):
        return gpg(*(["--armor"] if armor else []), "--export", self.fingerprint)

    def extend_subkey(self):
        gpg("--quick-set-expire", self.fingerprint, "never", self.signer)

    def clearsign(self, text):
        return gpg("--local-user", f"{self.signer}!", "--digest-algo", "SHA512", "--clearsign", stdin=text.encode())


@functools.cache
def key(name="vendor"):
    """The same key for the same name throughout a test run."""
    return SigningKey(name)


@dataclass
class Deb:
    name: str
    version: str = "1.0-1"
    #: Further control fields, such as Depends. They override the defaults, Architecture among them.
    fields: dict = field(default_factory=dict)
    #: Content by path. One that starts with "#!" is executable.
    files: dict = field(default_factory=dict)
    #: Shell text by name, such as postinst. conffiles and triggers are taken as they are.
    scripts: dict = field(default_factory=dict)
    component: str = "main"

    @property
    def control(self):
        fields = {
            "Package": self.name,
            "Version": self.version,
            "Architecture": architecture(),
            "Maintainer": "Tests <tests@example.org>",
            "Description": "a package for tests",
            **self.fields,
        }
        return "".join(f"{name}: {value}\n" for name, value in fields.items())

    def build(self):
        return _build(self.control, tuple(self.files.items()), tuple(self.scripts.items()))


@functools.cache
def _build(control, files, scripts):
    with tempfile.TemporaryDirectory() as directory:
        tree = Path(directory, "tree")
        _write(tree / "DEBIAN/control", control).parent.chmod(0o755)
        for name, text in scripts:
            if name in ("conffiles", "triggers"):
                _write(tree / "DEBIAN" / name, text)
            else:
                _write(tree / "DEBIAN" / name, text if text.startswith("#!") else f"#!/bin/sh\nset -e\n{text}\n", 0o755)
        for path, content in files:
            _write(tree / path.lstrip("/"), content, 0o755 if content[:2] in ("#!", b"#!") else 0o644)
        _output("dpkg-deb", "--root-owner-group", "-Znone", "--build", tree, Path(directory, "out.deb"))
        return Path(directory, "out.deb").read_bytes()


class Server:
    """Serves a directory on loopback. Asked as a proxy, it serves the same directory and contacts nobody."""

    def __init__(self, directory):
        self.directory = directory
        #: (path, status) of each request. The path is a whole URL where the server was asked as a proxy.
        self.requests = []
        #: "user:password" that a request must carry.
        self.login = self.proxy_login = None
        #: By path, answers to give before the file itself: a status, or other content.
        self.faults = {}
        self._httpd = http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._httpd.owner = self
        self.url = f"http://127.0.0.1:{self._httpd.server_port}"
        threading.Thread(target=self._httpd.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self._httpd.shutdown()
        self._httpd.server_close()

    def answer(self, target, headers):
        """The status, the body and the time of the last change."""
        for header, login, status in (
            ("Proxy-Authorization", self.proxy_login, 407),
            ("Authorization", self.login, 401),
        ):
            if login and headers[header] != "Basic " + base64.b64encode(login.encode()).decode():
                return status, b"", None
        path = os.path.normpath(unquote(urlsplit(target).path))
        if self.faults.get(path):
            fault = self.faults[path].pop(0)
            return (fault, b"", None) if isinstance(fault, int) else (200, fault, None)
        file = self.directory / path.lstrip("/")
        if not file.is_file():
            return 404, b"", None
        modified = email.utils.formatdate(file.stat().st_mtime, usegmt=True)
        if headers["Range"] and not headers["If-Range"]:
            return 206, file.read_bytes()[int(headers["Range"].removeprefix("bytes=").rstrip("-")) :], modified
        return (304, b"", modified) if headers["If-Modified-Since"] == modified else (200, file.read_bytes(), modified)


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        status, body, modified = self.server.owner.answer(self.path, self.headers)
        self.server.owner.requests.append((self.path, status))
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if status == 407:
            self.send_header("Proxy-Authenticate", 'Basic realm="proxy"')
        if modified:
            self.send_header("Last-Modified", modified)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@dataclass
class Repository:
    """Flat, or with a `suite` a dists/ archive. Change a field, then `publish` again."""

    server: Server
    name: str
    key: SigningKey
    origin: str = "NVIDIA"
    label: str = "NVIDIA CUDA"
    suite: str | None = None
    components: tuple = ("main",)
    #: Further fields of the Release file.
    release: dict = field(default_factory=dict)
    debs: list = field(default_factory=list)
    # Each publication is a second later than the last, since apt compares whole seconds.
    _clock: int = field(default_factory=lambda: int(time.time()) - 3600)

    @property
    def url(self):
        return f"{self.server.url}/{self.name}/"

    @property
    def key_url(self):
        return self.url + "key.pub"

    @property
    def directory(self):
        return self.server.directory / self.name

    def spec(self, **overrides):
        """An item of the `repositories` option."""
        trust = {"key_urls": [self.key_url], "fingerprints": [self.key.fingerprint]}
        return {"name": self.name, "url": self.url, **trust, **overrides}

    def put(self, path, content):
        os.utime(_write(self.directory / path, content), (self._clock, self._clock))

    def publish(self, *debs):
        """Adds the packages to `self.debs`, and writes and signs the indexes."""
        self.debs.extend(debs)
        self._clock += 1
        top = f"dists/{self.suite}/" if self.suite else ""
        folders = {f"{name}/binary-{architecture()}/": name for name in self.components} if self.suite else {"": None}
        sums = ""
        for folder, component in folders.items():
            index = "".join(self._stanza(deb) for deb in self.debs if component in (None, deb.component)).encode()
            for name, content in (("Packages", index), ("Packages.gz", gzip.compress(index, mtime=0))):
                sums += f" {hashlib.sha256(content).hexdigest()} {len(content)} {folder}{name}\n"
            self.put(f"{top}{folder}Packages.gz", gzip.compress(index, mtime=0))
        fields = {"Origin": self.origin, "Label": self.label, "Date": email.utils.formatdate(self._clock, usegmt=True)}
        if self.suite:
            fields |= {"Suite": self.suite, "Codename": self.suite, "Components": " ".join(self.components)}
            fields["Architectures"] = architecture()
        text = "".join(f"{name}: {value}\n" for name, value in (fields | self.release).items())
        self.put(f"{top}InRelease", self.key.clearsign(f"{text}SHA256:\n{sums}"))
        self.put("key.pub", self.key.export())
        return self

    def _stanza(self, deb):
        content = deb.build()
        digest = hashlib.sha256(content).hexdigest()
        path = f"pool/{deb.name}_{digest[:12]}.deb"
        self.put(path, content)
        return f"{deb.control}Filename: {path}\nSize: {len(content)}\nSHA256: {digest}\n\n"


class Sandbox:
    def __init__(self, directory):
        self.root = directory / "root"
        self._served = directory / "served"
        self._servers = []
        self.server = self.new_server()
        etc = [f"etc/apt/{name}.d" for name in ("apt.conf", "auth.conf", "preferences", "sources.list", "trusted.gpg")]
        state = ["var/lib/apt/lists/partial", "var/cache/apt/archives/partial", "var/log/apt"]
        for folder in (*etc, *state, "var/lib/dpkg/info", "var/lib/dpkg/updates"):
            (self.root / folder).mkdir(parents=True)
        self.write("var/lib/dpkg/status", "")
        self.write("etc/os-release", f"ID=debian\nVERSION_CODENAME={CODENAME}\n")
        self.write("root/.dpkg.cfg", "log /dev/null\nforce-unsafe-io\n")
        settings = {
            "Dir": f"{self.root}/",
            "Dir::State::status": self.root / "var/lib/dpkg/status",
            "Dir::Bin::dpkg": shutil.which("dpkg"),
            "DPkg::Options::": f"--root={self.root}",
            # _apt cannot enter tmp_path.
            "APT::Sandbox::User": "root",
            "Acquire::Retries": "0",
        }
        config = _write(directory / "apt.conf", "".join(f'{name} "{value}";\n' for name, value in settings.items()))
        self.environment = {
            "APT_CONFIG": str(config),
            "DPKG_ROOT": str(self.root),
            "DPKG_ADMINDIR": str(self.root / "var/lib/dpkg"),
            "DPKG_FORCE": "script-chrootless,not-root,downgrade,bad-path",
            "HOME": str(self.root / "root"),
        }

    def new_server(self):
        """Another port for the same repositories."""
        self._servers.append(Server(self._served))
        return self._servers[-1]

    def close(self):
        for server in self._servers:
            server.stop()

    def repository(self, name, *debs, **settings):
        """A published repository. `settings` are fields of `Repository`."""
        return Repository(**{"server": self.server, "name": name, "key": key(), **settings}).publish(*debs)

    def write(self, path, content, mode=0o644):
        return _write(self.root / path, content, mode)

    def add_source(self, repository, components=None):
        """Enters the repository by hand, as a site would, and returns the file."""
        keyring = self.write(f"usr/share/keyrings/{repository.name}.gpg", repository.key.export(armor=False))
        where = " ".join([repository.suite, *(components or repository.components)]) if repository.suite else "/"
        name = "-".join(filter(None, (repository.name, repository.suite)))
        return self.write(
            f"etc/apt/sources.list.d/{name}.list", f"deb [signed-by={keyring}] {repository.url} {where}\n"
        )

    def run(self, *argv, check=True):
        environment = {**os.environ, **self.environment, "LC_ALL": "C", "DEBIAN_FRONTEND": "noninteractive"}
        result = subprocess.run(
            argv, env=environment, capture_output=True, text=True, timeout=60, input="", check=False
        )
        assert not check or result.returncode == 0, result.stdout + result.stderr
        return result

    def installed(self):
        """Versions by name of what is fully installed."""
        listing = self.run("dpkg-query", "-W", "-f", "${db:Status-Status} ${Package} ${Version}\n", check=False)
        rows = [line.split() for line in listing.stdout.splitlines()]
        return {row[1]: row[2] for row in rows if row[0] == "installed"}

    def forget_caches(self):
        """So that a snapshot shows an apt that may write them. It leaves those alone that are up to date."""
        for path in self.root.glob("var/cache/apt/*pkgcache.bin"):
            path.unlink()

    def snapshot(self):
        """Every path below the root with its mode and content, to show that nothing changed."""
        return {
            str(path.relative_to(self.root)): (path.lstat().st_mode, path.read_bytes() if path.is_file() else None)
            for path in self.root.rglob("*")
        }


def open_sandbox(directory, monkeypatch):
    """The body of a fixture, for a test that needs the root somewhere other than tmp_path."""
    missing = [tool for tool in TOOLS if not shutil.which(tool)]
    if missing:
        pytest.skip(f"needs {', '.join(missing)}")
    box = Sandbox(directory)
    for name, value in box.environment.items():
        monkeypatch.setenv(name, value)
    for name in ("http_proxy", "https_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    yield box
    box.close()
