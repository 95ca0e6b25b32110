"""Works out what dnf's files should hold. It reads the node, changes nothing and uses no network."""

from __future__ import annotations

import glob
from dataclasses import dataclass, replace
from typing import Collection, Mapping, Sequence

from ...._core.errors import GpufleetError
from ...._core.files import HEADER
from ... import trusted_keys
from ...openpgp import Key
from ...sources import Repository, Sources
from ...urls import location
from . import access, crb, entries, keyrings, origins
from .entries import Entry
from .layout import PREFIX, Layout, key_file, read_if_allowed, variable

#: A site holds or ranks packages with these, so they outlive its entry.
_SITES_CHOICES = ("includepkgs", "priority", "cost")


@dataclass(frozen=True)
class Planned:
    """How one repository will be served: by an entry of the node's, or by ours."""

    repository: Repository
    id: str
    path: str
    keys: list[Key]
    #: For an entry of the node's, the options that it gets in private state only.
    overrides: dict[str, str]
    #: A listed key is not on the node, and has not been looked for under these settings.
    wants_keys: bool = False

    @property
    def has_expired(self) -> bool:
        return bool(self.keys) and not trusted_keys.can_verify(self.keys, ())


@dataclass(frozen=True)
class Disabled:
    entry: Entry
    repository: str
    reason: str


class Plan:
    """A repository with `fetched` key files always gets an entry of ours. No `unreachable` entry is enabled."""

    def __init__(
        self, layout: Layout, sources: Sources, fetched: Mapping[str, Sequence[str]], unreachable: Collection[str] = ()
    ) -> None:
        self.layout, self._sources = layout, sources
        self.repositories: dict[str, Planned] = {}
        self.disabled: list[Disabled] = []
        self.warnings: list[str] = []
        #: Our files by path. None is a file that must not exist.
        self.key_files: dict[str, str | None] = {}
        self.secrets: dict[str, str | None] = {}
        self.drop_ins: dict[str, str | None] = {}
        #: The entry for CRB, if it has to be enabled.
        self.crb: Entry | None = None
        self.drops_crb = sources.components is not None and crb.NAME not in sources.components

        managed = {layout.entry_file(repository.name) for repository in sources.repositories}
        #: Everybody else's files, before and after entries in them are switched.
        self.found = {path: text for path, text in layout.source_files().items() if path not in managed}
        self.others = dict(self.found)

        for repository in sources.repositories:
            self._plan_repository(repository, fetched.get(repository.name))
        if sources.components is not None:
            self._plan_components(sources.components, unreachable)

    @property
    def source_files(self) -> dict[str, str]:
        """Every file with entries, as it will be."""
        return {**self.others, **{path: text for path, text in self.drop_ins.items() if text}}

    def _entries(self) -> list[Entry]:
        return self.layout.entries(self.others)

    def _plan_repository(self, given: Repository, fetched: Sequence[str] | None) -> None:
        layout, name = self.layout, given.name
        self.drop_ins[layout.entry_file(name)] = None
        self.key_files.update(dict.fromkeys(glob.glob(key_file(name, "*"))))
        self.secrets.update({layout.variable_file(variable(name, option)): None for option in access.SECRETS})
        repository = _expanded(given, layout)
        if not repository.present or (repository.fallback and self._has_origin(origins.of_ours(name))):
            return
        adopted = self._adopt(repository) if fetched is None and not self._sources.login_for(given) else None
        self.repositories[name] = planned = adopted or self._own(repository, given, fetched)
        while True:
            # One at a time, since an edit moves the lines of the others.
            rival = next((item for item in self._entries() if item.is_enabled and _objection(item, planned)), None)
            if not rival:
                break
            if crb.is_subscribed(rival):
                raise GpufleetError(
                    f"{_objection(rival, planned)}. subscription-manager would undo a change of that file.",
                    f"Run subscription-manager repos --disable={rival.id}, or set repositories_manage: false.",
                )
            self.disabled.append(Disabled(rival, name, _objection(rival, planned)))
            self._switch(rival, is_enabled=False)

    def _switch(self, entry: Entry, is_enabled: bool) -> None:
        self.others[entry.path] = entries.switch(self.others[entry.path], entry, is_enabled)

    def _has_origin(self, origin: str) -> bool:
        usable = (entry for entry in self._entries() if entry.is_enabled and not origins.is_sibling(entry))
        return bool(origin) and origin in map(origins.of, usable)

    def _adopt(self, repository: Repository) -> Planned | None:
        """The first entry of the node's that checks this repository with a trusted key from a file on the node."""
        if self._sources.proxy or repository.node_keys:
            return None
        check = "repo_gpgcheck" if repository.signed == "metadata" else "gpgcheck"
        for entry in self._entries():
            if not entry.is_enabled or entry.mirror_list or entry.locations != {location(repository.url)}:
                continue
            is_checked = entry.flag(check, self.layout.main.flag(check))
            # A key from a URL is whatever the server sends next time. Our files go when another entry takes over.
            is_local = len(entry.key_files) == len(entry.words("gpgkey")) and not {*entry.key_files} & {*self.key_files}
            texts = list(map(read_if_allowed, entry.key_files))
            if is_checked and is_local and keyrings.trusted(texts, repository.fingerprints):
                overrides = {**_checks(repository), **_filters(repository, [entry])}
                return Planned(repository, entry.id, entry.path, keyrings.keys_in(texts), overrides)
        return None

    def _own(self, repository: Repository, given: Repository, fetched: Sequence[str] | None) -> Planned:
        name, pins, others = repository.name, repository.fingerprints, self._entries()
        path = self.layout.entry_file(name)
        for entry in others:
            if entry.id == PREFIX + name:
                raise GpufleetError(f"{entry.path} has an entry [{entry.id}], as {path} must.", "Rename or remove it.")
        trusted = keyrings.trusted([*(read_if_allowed(key_file(name, pin)) for pin in pins), *(fetched or ())], pins)
        files = {key_file(name, pin): text for pin, text in trusted.items()}
        self.key_files.update(files)
        key_paths = [*files, *(keyrings.of_the_node(others) if repository.node_keys else ())]
        replaced = [
            entry for entry in others if (entry.is_enabled or entry.mark) and entry.locations & _claimed(repository)
        ]
        has_streams = origins.of_ours(name) == origins.NVIDIA
        obeys_stream = has_streams and self.layout.has_chosen_stream()
        options = {
            "name": f"{name} (gpufleet.cluster)",
            "baseurl": repository.url.replace(",", "%2C"),
            "enabled": "1",
            **_checks(repository),
            "gpgkey": " ".join(f"file://{key_path}" for key_path in key_paths),
            # An outage of this repository must not stop the site's own updates.
            "skip_if_unavailable": "1",
            # It ends the filter that keeps the site's own dnf on its streams. Private state always has it.
            "module_hotfixes": "1" if has_streams and not obeys_stream else "0",
            **_filters(repository, replaced),
            **self._access(repository, given, replaced),
        }
        # With these on record, a listed key that is not published yet is looked for once, and not on every run.
        record = f"# Trusts: {' '.join(pins)}\n# Keys from: {' '.join(repository.key_urls)}\n"
        note = "# module_hotfixes is off, since a stream of nvidia-driver has been chosen.\n" if obeys_stream else ""
        self.drop_ins[path] = f"# {HEADER}\n{record}{note}{entries.section(PREFIX + name, options)}"
        is_lost = any(key_file(name, pin) in read_if_allowed(path) for pin in pins if pin not in trusted)
        is_unsought = len(trusted) < len(pins) and record not in read_if_allowed(path)
        wants_keys = fetched is None and (not trusted or is_lost or is_unsought)
        return Planned(repository, PREFIX + name, path, keyrings.keys_in(trusted.values()), {}, wants_keys)

    def _access(self, repository: Repository, given: Repository, replaced: Sequence[Entry]) -> dict[str, str]:
        options = access.options(repository, replaced, self._sources.login_for(given), self._sources.proxy)
        for option in access.secrets_among(options):
            name = variable(repository.name, option)
            self.secrets[self.layout.variable_file(name)] = f"{options[option]}\n"
            options[option] = f"${name}"
        return options

    def _plan_components(self, wanted: Sequence[str], unreachable: Collection[str]) -> None:
        self.warnings += [f"Could not enable {name}: the only component is crb." for name in wanted if name != crb.NAME]
        if self.drops_crb:
            self.others = {path: entries.undo(text, entries.ENABLED) for path, text in self.others.items()}
            return
        others = self._entries()
        if any(entry.is_enabled and origins.is_crb(entry) for entry in others):
            return
        entry = crb.choose(others)
        if not entry:
            self.warnings.append("Could not enable CRB: none of the node's .repo files has an entry for it.")
        elif entry.id in unreachable:
            self.warnings.append(f"Could not enable CRB: its entry [{entry.id}] in {entry.path} does not work.")
        else:
            self.crb = entry
            self._switch(entry, is_enabled=True)


def _expanded(repository: Repository, layout: Layout) -> Repository:
    def expand(url: str) -> str:
        return entries.expand(url, layout.variables)

    return replace(
        repository,
        url=expand(repository.url),
        key_urls=tuple(map(expand, repository.key_urls)),
        replaces=tuple(map(expand, repository.replaces)),
    )


def _checks(repository: Repository) -> dict[str, str]:
    return {
        "gpgcheck": "0" if repository.signed == "metadata" else "1",
        "repo_gpgcheck": "0" if repository.signed == "packages" else "1",
    }


def _filters(repository: Repository, replaced: Sequence[Entry]) -> dict[str, str]:
    found = {name: entry.options[name] for entry in replaced for name in _SITES_CHOICES if name in entry.options}
    theirs = (word for entry in replaced for name in ("exclude", "excludepkgs") for word in entry.words(name))
    excludes = dict.fromkeys((*repository.excludes, *theirs))
    return {**found, "excludepkgs": " ".join(excludes)} if excludes else found


def _claimed(repository: Repository) -> set[str]:
    return set(map(location, (repository.url, *repository.replaces)))


def _objection(entry: Entry, planned: Planned) -> str:
    """Why the entry cannot stay beside the chosen one, or nothing."""
    repository, subject = planned.repository, f"[{entry.id}] in {entry.path}"
    if entry.id == planned.id or not entry.locations & _claimed(repository):
        return ""
    if location(repository.url) not in entry.locations:
        return f"{subject} names the repository that {repository.url} stands in for"
    return f"{subject} is a second entry for this repository, and the one in {planned.path} has its checked key"
