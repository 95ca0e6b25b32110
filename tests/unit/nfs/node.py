"""A node in a temporary folder, with a mount table and an export table of its own. It runs no program."""

import re
import socket

from ansible_collections.gpufleet.cluster.plugins.module_utils._core import systemd
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.files import Changes
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.runner import Result
from ansible_collections.gpufleet.cluster.plugins.module_utils._guard.model import Answer, Reason
from ansible_collections.gpufleet.cluster.plugins.module_utils._health.nfs.area import examine_mount
from ansible_collections.gpufleet.cluster.plugins.module_utils._nfs import (
    boot,
    export,
    exports,
    exports_file,
    hosts,
    kerberos,
    local,
    mounts,
    nfsd,
    share,
    table,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes import (
    file_users,
    mount_points,
    processes,
    system,
    workloads,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._components.registry import CONVERTERS

#: As Linux 6.1 lists a mount with the role's defaults.
LISTED = (
    "rw,noatime,vers=4.1,rsize=1048576,wsize=1048576,namlen=255,hard,proto=tcp,timeo=600,retrans=2,sec=sys,"
    "clientaddr=192.0.2.12,local_lock=none,addr=192.0.2.20"
)
#: As exportfs 2.6.2 lists an export with the role's defaults.
EXPORTED = (
    "rw,sync,wdelay,hide,nocrossmnt,secure,root_squash,no_all_squash,no_subtree_check,secure_locks,acl,no_pnfs,"
    "anonuid=65534,anongid=65534,sec=sys,rw,secure,root_squash,no_all_squash"
)
NAMES = {"store": "192.0.2.20", "dgx02": "192.0.2.12", "dgx02.example.org": "192.0.2.12"}


class Node:
    def __init__(self, root, monkeypatch):
        self.root, self.path = root, str(root / "data")
        self.mounted, self.commands, self.active = {}, [], {"nfs-server.service"}
        self.load, self.boot_id, self.installed = workloads.Workloads(), "boot-1", True
        #: The servers that do not answer, and those that refuse.
        self.dead, self.refusing = set(), set()
        #: What the kernel makes of the next mount.
        self.listed, self.listed_source = LISTED, None
        self.hidden, self.is_pinned, self.exportfs_says = None, False, ""
        for module, name, path in (
            *((boot, "DIRECTORY", "units"), (table, "FSTAB", "fstab"), (processes, "PROC", "proc")),
            *((exports_file, "MAIN", "exports"), (exports_file, "DIRECTORY", "exports.d")),
            *((exports_file, "ETAB", "etab"), (kerberos, "KEYTAB", "keytab")),
            *((nfsd, "CONTROL", "nfsd"), (file_users, "NFS_CLIENTS", "nfsd/clients"), (nfsd, "CONFIG", "nfs.conf")),
        ):
            monkeypatch.setattr(module, name, str(root / path))
        for module in (table, mount_points, mounts, exports, nfsd, systemd):
            monkeypatch.setattr(module, "run", self.run)
        for module in (mounts, exports):
            monkeypatch.setattr(module, "which", lambda name: self.installed and name)
        monkeypatch.setattr(systemd, "is_running", lambda: True)
        monkeypatch.setattr(system, "boot_id", lambda: self.boot_id)
        monkeypatch.setattr(workloads, "probe", lambda: self.load)
        monkeypatch.setattr(local, "first_hidden_file", lambda _path: self.hidden)
        monkeypatch.setattr(socket, "gethostname", lambda: "dgx01")
        monkeypatch.setattr(hosts, "_is_own", lambda _address: False)
        monkeypatch.setattr(hosts, "addresses", self._addresses)
        self.write("nfsd/threads", "8\n")
        self.write("nfsd/portlist", "tcp 2049\n")

    @staticmethod
    def _addresses(host):
        return {host} if hosts.is_address(host) else {NAMES[host]} if host in NAMES else set()

    def write(self, path, text=""):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def read(self, pattern):
        return "".join(path.read_text() for path in sorted(self.root.glob(pattern)))

    def files(self):
        return {path: path.is_file() and path.read_text() for path in self.root.rglob("*")}

    def start_job(self):
        self.load = workloads.Workloads(processes=[workloads.Process(7, "train")])

    def run(self, argv, _timeout_s):
        if argv[0] not in ("findmnt", "stat") and argv[1] != "show":
            self.commands.append(" ".join(argv))
        rc, out, err = getattr(self, "_" + argv[0].replace(".", "_"))(argv)
        return Result(tuple(argv), rc, out, err)

    def ran(self, start):
        return [command for command in self.commands if command.startswith(start)]

    def _findmnt(self, _argv):
        rows = ([source, path, kind, options] for path, (source, kind, options) in self.mounted.items())
        return 0, "".join(" ".join(field.replace(" ", r"\x20") for field in row) + "\n" for row in rows), ""

    def _stat(self, argv):
        server = self.mounted[argv[-1]][0].partition(":")[0]
        if server in self.refusing:
            return 1, "", f"stat: cannot read file system information for '{argv[-1]}': Stale file handle\n"
        return None if server in self.dead else 0, "", ""

    def _mount(self, argv):
        options, source, path = argv[4], argv[6], argv[8]
        if source.partition(":")[0] in self.dead:
            return None, "", ""
        if source.partition(":")[0] in self.refusing:
            return 32, "", f"mount.nfs: access denied by server while mounting {source}\n"
        is_bind = options.startswith("bind")
        self.mounted[path] = (
            ("/dev/md0", "ext4", "rw,noatime") if is_bind else (self.listed_source or source, "nfs4", self.listed)
        )
        return 0, "", ""

    def _umount(self, argv):
        if self.is_pinned:
            return 32, "", f"umount: {argv[-1]}: target is busy.\n"
        del self.mounted[argv[-1]]
        return 0, "", ""

    def _systemctl(self, argv):
        self.active.update(argv[-1:] if argv[1] == "start" else ())
        state = "active" if argv[-1] in self.active else "inactive"
        return 0, f"LoadState=loaded\nActiveState={state}\nUnitFileState=enabled\n", ""

    def _rpc_nfsd(self, argv):
        self.write("nfsd/threads", argv[1])
        return 0, "", ""

    def _exportfs(self, argv):
        lines = {line.partition("(")[0]: line for line in self.read("etab").splitlines()}
        if argv[1] == "-u":
            client, path = re.sub(r"[\[\]]", "", argv[2]).rsplit(":/", 1)
            del lines[f"/{path}\t{client}"]
        else:
            for path, *clients in map(str.split, self.read("exports.d/*").splitlines()[1:]):
                for client, options in (text.split("(") for text in clients if not text.startswith("unknown")):
                    key = f"{path}\t{'dgx02.example.org' if client == 'dgx02' else client}"
                    lines[key] = f"{key}({EXPORTED.replace('rw,', 'ro,') if options.startswith('ro,') else EXPORTED})"
        self.write("etab", "".join(f"{line}\n" for line in lines.values()))
        return int(bool(self.exportfs_says)), "", self.exportfs_says

    def shares(self, *entries):
        typed = [{"src": "store:/data", "path": self.path, **entry} for entry in entries]
        return share.read(CONVERTERS["nfs_client_mounts"](typed))

    def mount(self, *entries, check=False, foreseen=False, own=(), late=(), caller="inventory"):
        self.commands.clear()
        changes = Changes(check_mode=check)
        mounts.Mounts(mounts.Settings(10, late, caller=caller), examine_mount, changes).converge(
            self.shares(*entries), own, foreseen
        )
        return changes

    def export(self, *entries, check=False, foreseen=False, threads=None, rdma_port=None, busy=(), caller="inventory"):
        self.commands.clear()
        changes = Changes(check_mode=check)
        typed = [{"path": self.path, "clients": "192.0.2.0/24", **entry} for entry in entries]
        declared = export.read(CONVERTERS["nfs_server_exports"](typed))
        elsewhere = None if busy is None else Answer(tuple(Reason("busy_host", host) for host in busy))
        exports.Exports(changes, elsewhere, caller=caller).converge(
            declared, nfsd.Settings(threads, rdma_port), foreseen
        )
        return changes


def said(changes, status):
    return "\n".join(" | ".join(item.values()) for item in changes.findings if item["status"] == status)
