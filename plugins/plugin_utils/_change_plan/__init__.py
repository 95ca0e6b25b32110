"""The change plan: what a run with --check says that the real run would do."""

#: Those that change nodes. The audit is in check mode too, but has no plan.
PLAYBOOKS = ("site", "upgrade", "rollback", "maintain", "uninstall")
