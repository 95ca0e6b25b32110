"""The findings that one node's test gives by itself. Whether a GPU is slow takes its peers to say. No I/O."""

from __future__ import annotations

from collections import Counter
from typing import Any, Iterable, Iterator, Mapping, Sequence

from .._core.findings import Finding, Status, finding, measured, of_kind
from .._core.plural import counted
from .._cuda_check.codes import SEE_XID
from .._health.gpus import thermal
from .._health.xid import incidents
from .._health.xid.codes import Action, describe
from .._probes.nvidia_smi.names import label
from . import counters
from .ledger import Account, Ending, Ledger
from .model import AGREEMENT, COPIES, ERRORS, HOST_COPIES, MEMORY, PATTERNS, PRECISIONS, PRODUCTS, RUN, THERMAL

NODE = "GPUs"
EXPECTED = {
    RUN: "every part runs to its end",
    PRODUCTS: "every product equals the first, and a sample of it the exact reference",
    AGREEMENT: "like GPUs give the same product",
    PATTERNS: "memory keeps what is written to it",
    COPIES: "copies arrive intact",
    THERMAL: "no overheating or protective slowdown under load",
    ERRORS: "the test adds no Xid, ECC, NVLink or PCIe error",
}
INTERRUPTED = "the test was killed, ran past its deadline, or the node went down"
AFTER_INTERRUPTION = "If the node went down under load, check its power supplies and the BMC's event log. Test again."
_REPLACE = "Keep the node out of service, and trust no result from this GPU. Have it replaced."
_RESEAT = "Keep the node out of service. Have the GPU and its links reseated, and replaced if it recurs."
_WATCH = "Test it again. If the count keeps growing, tell the vendor."
_LIBRARY = "Install a CUDA toolkit that supports this GPU with cuda_versions, or name its libraries in library_folder."


def verify(ledger: Ledger, added: counters.Added | None) -> list[Finding]:
    """A check passes only if it has no other finding and every part ran on every GPU. `added` is None until the end."""
    accounts = ledger.accounts
    unfinished = list(_unfinished(ledger))
    raised = [
        *unfinished,
        *_wrong(accounts, PRODUCTS, PRECISIONS, _REPLACE),
        *_disagreements(ledger),
        *_wrong(accounts, PATTERNS, [MEMORY], _REPLACE),
        *_wrong(accounts, COPIES, [HOST_COPIES], _RESEAT),
        *_wrong_pairs(ledger),
        *(item for account in accounts for item in _heat(account)),
        *(_errors(accounts, added) if added else ()),
    ]
    if unfinished or not added:
        return raised
    checks = {item["check"] for item in raised}
    return [*raised, *(item for item in _passes(ledger) if item["check"] not in checks)]


def _passes(ledger: Ledger) -> Iterator[Finding]:
    accounts = ledger.accounts
    gpus, parts = counted(len(accounts), "GPU"), {part for account in accounts for part in account.finished}
    products = sum(sum(account.products.values()) for account in accounts)
    tested_gib = sum(account.memory_mib[1] for account in accounts if account.memory_mib) / 1024
    hottest_c = max(account.history.summary()["max_temperature_c"] or 0 for account in accounts)
    for check, has_run, found in (
        (RUN, True, f"on {gpus}"),
        (PRODUCTS, products, f"{products} products on {gpus}"),
        (PATTERNS, MEMORY in parts, f"{tested_gib:.0f} GiB on {gpus}"),
        (COPIES, HOST_COPIES in parts or ledger.pairs, f"on {gpus}"),
        (THERMAL, True, f"at most {hottest_c} C"),
        (ERRORS, True, "none on the counters that these GPUs have"),
    ):
        if has_run:
            yield finding(check, "pass", NODE, EXPECTED[check], found)
    if products:
        has_peers = any(len(group) > 1 for group in _groups(ledger))
        found = "they do" if has_peers else "the node has no two like GPUs"
        yield finding(AGREEMENT, "pass" if has_peers else "skip", NODE, EXPECTED[AGREEMENT], found)


def _blame(check: str, status: Status, accounts: Sequence[Account], found: str, remedy: str) -> Finding:
    subject = " and ".join(label(account.gpu) for account in accounts) or NODE
    item = finding(check, status, subject, EXPECTED[check], found, remedy)
    return measured(item, {}, [account.address for account in accounts])


def _ended(accounts: Sequence[Account], ending: Ending) -> Finding:
    status: Status = "fail" if ending.why in ("hung", "error") else "unknown"
    return of_kind(ending.why, _blame(RUN, status, accounts, f"{ending.because} (in {ending.part})", ending.remedy))


def _unfinished(ledger: Ledger) -> Iterator[Finding]:
    """What has ended the whole test blames no GPU. Heat has a finding of its own."""
    of_the_node = {}
    for account in ledger.accounts:
        if account.ending and account.ending.why in ("cancelled", "interrupted"):
            of_the_node[account.ending] = _ended([], account.ending)
        elif account.ending and account.ending.why == "thermal":
            item = _ended([account], account.ending._replace(because="it was stopped for its heat"))
            yield {**item, "follows_from": {"check": THERMAL, "subject": item["subject"]}}
        elif account.ending:
            yield _ended([account], account.ending)
    yield from of_the_node.values()
    obstacles: dict[tuple[str, bool], dict[str, None]] = {}
    for account in ledger.accounts:
        for part, obstacle in account.obstacles.items():
            where = f"{label(account.gpu)}: " if part == MEMORY else ""
            obstacles.setdefault((where + obstacle, part == MEMORY), {})[part] = None
    for (obstacle, is_memory), parts in obstacles.items():
        remedy = "See what else takes memory, and test again." if is_memory else _LIBRARY
        yield of_kind("untested", _blame(RUN, "unknown", [], f"{', '.join(parts)} not tested: {obstacle}", remedy))
    if ledger.pairs_ending:
        yield _ended([item for item in ledger.accounts if item.address in (ledger.pair or ())], ledger.pairs_ending)
    if ledger.undescribed:
        found = f"nvidia-smi counts {counted(ledger.undescribed, 'more GPU')} than it describes"
        yield of_kind("untested", _blame(RUN, "unknown", [], found, SEE_XID))
    has_begun = any(account.ending or account.obstacles or _has_run(account) for account in ledger.accounts)
    if not (has_begun or ledger.pairs or ledger.pairs_ending):
        found = "these GPUs have none of the parts that were asked for"
        yield of_kind("untested", _blame(RUN, "unknown", [], found, "Choose other parts."))


def _has_run(account: Account) -> bool:
    return bool(account.finished.intersection((MEMORY, HOST_COPIES, *PRECISIONS)))


def _wrong(accounts: Iterable[Account], check: str, parts: Sequence[str], remedy: str) -> Iterator[Finding]:
    for account in accounts:
        found = [
            f"{part}: {account.details[part]} ({account.wrong[part]} wrong)" for part in parts if account.wrong[part]
        ]
        if found:
            yield _blame(check, "fail", [account], "; ".join(found), remedy)


def _groups(ledger: Ledger) -> list[list[Account]]:
    """The like GPUs that have a product, without those that are known to be wrong."""
    groups: dict[str, list[Account]] = {}
    for account in ledger.accounts:
        if account.checksums and not any(account.wrong[part] for part in PRECISIONS):
            groups.setdefault(account.checksum_group(ledger.driver_version, ledger.seed), []).append(account)
    return list(groups.values())


def _disagreements(ledger: Ledger) -> Iterator[Finding]:
    for group in _groups(ledger):
        outvoted: dict[str, list[str]] = {}
        undecided = []
        for precision in PRECISIONS:
            given = {item.uuid: item.checksums[precision] for item in group if precision in item.checksums}
            for checksum, votes in Counter(given.values()).most_common(1):
                if 2 * votes <= len(given):
                    undecided.append(precision)
                    continue
                for uuid in (uuid for uuid in given if given[uuid] != checksum):
                    outvoted.setdefault(uuid, []).append(precision)
        for account in (account for account in group if account.uuid in outvoted):
            found = f"its product in {', '.join(outvoted[account.uuid])} differs from that of most of the node's GPUs"
            yield _blame(AGREEMENT, "fail", [account], found, _REPLACE)
        if undecided:
            found = f"the products in {', '.join(undecided)} differ, and no majority says which is right"
            remedy = "Keep the node out of service. The checksums of a like node show which GPU is wrong."
            yield of_kind("undecided", _blame(AGREEMENT, "fail", [], found, remedy))


def _wrong_pairs(ledger: Ledger) -> Iterator[Finding]:
    """One bad GPU spoils the copies with all others, which are not to blame."""
    bad = [{pair["source"], pair["target"]} for pair in ledger.pairs if pair["wrong_words"]]
    if bad:
        blamed = set.intersection(*bad) or set.union(*bad)
        found = f"data came out changed in {len(bad)} of {len(ledger.pairs)} directions between GPUs"
        yield _blame(COPIES, "fail", [item for item in ledger.accounts if item.address in blamed], found, _RESEAT)


def _heat(account: Account) -> Iterator[Finding]:
    ending = account.ending
    if ending and ending.why == "thermal":
        item = _blame(THERMAL, "fail", [account], f"stopped in {ending.part}: {ending.because}", ending.remedy)
        yield of_kind("stopped", item)
        return
    for reason, status, found, remedy in thermal.SLOWDOWNS:
        if reason in account.history.slowdown_s:
            found_for = f"{found} ({reason}) for about {max(account.history.slowdown_s[reason], 1):.0f} s"
            yield of_kind("slowdown", _blame(THERMAL, status, [account], found_for, remedy))
            return


def _errors(accounts: Sequence[Account], added: counters.Added) -> Iterator[Finding]:
    for account in accounts:
        counts: Mapping[str, Any] = added.errors(account.uuid, account.address)
        xids = {event.code: event for event in added.xids(account.address)}
        # The test is known to be a good program, so even an Xid that is usually a program's fault fails the GPU.
        seen = {
            f"Xid {code} ({describe(code).meaning})": incidents.action(event) is not Action.IGNORE
            for code, event in xids.items()
        }
        seen.update(
            {f"{words}: {counts[name]}": fails for name, (words, fails) in counters.KINDS.items() if counts[name]}
        )
        if any(seen.values()):
            yield _blame(ERRORS, "fail", [account], ", ".join(seen), f"Keep the node out of service. {SEE_XID}")
        elif lost := added.lost(account.uuid):
            found = ", ".join([*seen, f"{', '.join(lost)} could not be read after the test"])
            yield _blame(ERRORS, "unknown", [account], found, SEE_XID)
        elif seen:
            yield _blame(ERRORS, "warn", [account], ", ".join(seen), _WATCH)
    events = added.events()
    if events is None:
        found = f"the kernel's log could not be read: {added.after.log.problem or added.before.log.problem}"
        yield _blame(ERRORS, "unknown", [], found, "Let root read the journal or `dmesg`, and test again.")
    elif sxids := [event for event in events if event.kind == "SXid"]:
        found = ", ".join(dict.fromkeys(f"SXid {event.code} on {event.slot}" for event in sxids))
        status: Status = "fail" if any(event.is_fatal for event in sxids) else "warn"
        yield finding(ERRORS, status, "NVSwitches", EXPECTED[ERRORS], found, "See Fabric Manager's log.")
