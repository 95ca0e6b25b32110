"""The device plugin's module against a real kube-apiserver. No kubelet runs, so the tests write the nodes' status."""

import json
import os
import subprocess

import pytest

from tests.lab import host, schedulers
from tests.unit import modules

IMAGE = "registry.example/nvidia/k8s-device-plugin:v0.20.0"
LABEL = "gpufleet.cluster/device-plugin"


@pytest.fixture(scope="module")
def server(daemon, free_port, tmp_path_factory):
    folder, programs = tmp_path_factory.mktemp("kubernetes"), schedulers.kubernetes_programs()
    store, port = f"http://127.0.0.1:{free_port()}", free_port()
    (folder / "tokens.csv").write_text("secret,admin,1,system:masters\n")
    host.run("openssl", "genrsa", "-out", folder / "sa.key", "2048")
    cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": f"{folder}/apiserver.crt"}
    config = {
        "clusters": [{"name": "a", "cluster": cluster}],
        "users": [{"name": "a", "user": {"token": "secret"}}],
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "current-context": "a",
    }
    (folder / "config").write_text(json.dumps(config))
    ports = (f"--listen-client-urls={store}", f"--advertise-client-urls={store}")
    peers = f"--listen-peer-urls=http://127.0.0.1:{free_port()}"
    daemon(programs / "etcd", f"--data-dir={folder}/etcd", *ports, peers, is_up=lambda: True)
    options = schedulers.API_SERVER.replace("http://127.0.0.1:2379", store).split()[1:]
    options = [
        word.replace("/etc/kubernetes", str(folder)).replace("/var/lib/kubernetes", str(folder)) for word in options
    ]
    probe = [programs / "kubectl", f"--kubeconfig={folder}/config", "get", "namespace", "kube-system"]
    daemon(
        *(programs / "kube-apiserver", *options, f"--secure-port={port}"),
        is_up=lambda: not subprocess.run(probe, capture_output=True, check=False).returncode,
    )
    return folder / "config"


def kubectl(*arguments, document=None):
    return host.run(
        "kubectl", "-n", "kube-system", *arguments, stdin=json.dumps(document).encode() if document else b""
    )


def create(version, kind, name, labels=None, **rest):
    kubectl(
        "create",
        "-f-",
        document={"apiVersion": version, "kind": kind, "metadata": {"name": name, "labels": labels}, **rest},
    )


def get(*arguments):
    return json.loads(kubectl("get", *arguments, "-ojson"))


def status(kind, name, **fields):
    kubectl("patch", kind, name, "--subresource=status", "--type=merge", "-p", json.dumps({"status": fields}))


def offers(node, count, capacity=None):
    status(
        "node", node, allocatable={"nvidia.com/gpu": str(count)}, capacity={"nvidia.com/gpu": str(capacity or count)}
    )


@pytest.fixture(autouse=True)
def cluster(server, monkeypatch):
    monkeypatch.setenv("PATH", f"{schedulers.kubernetes_programs()}:{os.environ['PATH']}")
    monkeypatch.setenv("KUBECONFIG", str(server))
    monkeypatch.setenv("KUBECACHEDIR", str(server.parent / "cache"))
    for name in ("n1", "n2"):
        create("v1", "Node", name, {"site": "a"}, spec={"taints": [{"key": "site", "effect": "NoSchedule"}]})
        offers(name, 8)
    yield
    kubectl("delete", "nodes,daemonsets,pods,runtimeclasses,events,customresourcedefinitions", "--all", "--force")
    kubectl("delete", "configmaps", "-l", LABEL)


def run(*nodes, check=False, **shared):
    usual = {"image": IMAGE, "gpus": [None] * 8, "runtime_class": "nvidia", **shared}
    listed = [{**usual, **node} for node in nodes or ({"name": "n1"}, {"name": "n2"})]
    return modules.run(
        "device_plugin", nodes=listed, timeout=0, kubeconfig=os.environ["KUBECONFIG"], _ansible_check_mode=check
    )


def versions():
    return [item["metadata"]["resourceVersion"] for item in get("nodes,daemonsets,configmaps,runtimeclasses")["items"]]


def test_the_server_accepts_it_a_second_run_changes_nothing_and_drift_is_repaired():
    wishes = {"labels": {"tier": "gpu"}, "taints": ["nvidia.com/gpu=present:NoSchedule"]}
    before = versions()
    assert run(check=True, **wishes)["changed"]
    assert versions() == before
    first = run(**wishes)
    assert (first["changed"], [item["status"] for item in first["findings"]]) == (True, ["pass", "pass"])
    [daemonset], node = get("daemonsets")["items"], get("node", "n1")
    pod, name = daemonset["spec"]["template"]["spec"], daemonset["metadata"]["name"]
    assert pod["runtimeClassName"] == get("runtimeclass", "nvidia")["handler"] == "nvidia"
    assert node["metadata"]["labels"] == {"site": "a", "tier": "gpu", **pod["nodeSelector"]}
    assert {"site", "nvidia.com/gpu"} <= {taint["key"] for taint in node["spec"]["taints"]}
    create("v1", "Pod", "as-the-controller-would", spec=pod)
    before = versions()
    assert not run(**wishes)["changed"]
    assert versions() == before

    kubectl("set", "env", f"daemonset/{name}", "FAIL_ON_INIT_ERROR=false")
    kubectl("label", "node", "n2", "tier-")
    assert [diff["before_header"] for diff in run(check=True, **wishes)["diff"]] == [
        f"DaemonSet {name}",
        "Kubernetes node n2",
    ]
    assert run(**wishes)["changed"]
    assert not run(**wishes)["changed"]

    run(state="absent")
    assert get("node", "n1")["metadata"]["labels"] == {"site": "a"}
    assert not get("daemonsets,configmaps", "-l", LABEL)["items"]


def plugin_pod(node, **state):
    name = get("node", node)["metadata"]["labels"][LABEL]
    create("v1", "Pod", node, {LABEL: name}, spec={"nodeName": node, "containers": [{"name": "p", "image": IMAGE}]})
    container = {"name": "p", "image": IMAGE, "imageID": "", "ready": False, "restartCount": 1, **state}
    status("pod", node, containerStatuses=[container], conditions=[{"type": "Ready", "status": "False"}])


@pytest.mark.parametrize(
    ("count", "capacity", "state", "words"),
    [
        (
            0,
            0,
            {"lastState": {"terminated": {"exitCode": 1, "message": "Incompatible strategy detected auto"}}},
            "runs under runc",
        ),
        (0, 0, {"state": {"waiting": {"reason": "ImagePullBackOff"}}}, f"cannot pull {IMAGE}"),
        (8, 8, {"state": {"waiting": {"reason": "ImagePullBackOff"}}}, f"cannot pull {IMAGE}"),
        (0, 0, None, "has no pod there"),
        (7, 8, None, "marked a GPU unhealthy"),
        (7, 7, None, "found other devices when it started"),
    ],
)
def test_a_node_that_offers_too_few_fails_with_the_likely_cause(count, capacity, state, words):
    run()
    offers("n2", count, capacity)
    if state:
        plugin_pod("n2", **state)
    result = run()
    assert result["failed"]
    assert [result["by_node"][name]["findings"][0]["status"] for name in ("n1", "n2")] == ["pass", "fail"]
    assert f"offers {count} of 8 GPUs" in result["msg"]
    assert words in result["msg"]


def test_nodes_may_differ_and_a_busy_one_keeps_its_plugin():
    run()
    old = get("node", "n2")["metadata"]["labels"][LABEL]
    offers("n1", 28)
    sliced = {"replicas": 4, "mig_strategy": "single", "gpus": [["1g.10gb"] * 7]}
    result = run({"name": "n1"}, {"name": "n2", "busy": "a container holds GPUs"}, **sliced)
    assert [item["check"] for item in result["findings"]] == ["kubernetes.gpus", "pending"]
    assert not result.get("failed")
    new = get("node", "n1")["metadata"]["labels"][LABEL]
    assert {item["metadata"]["name"] for item in get("daemonsets")["items"]} == {old, new} != {old}
    config = json.loads(get("configmap", new)["data"]["config.yaml"])
    assert config["sharing"]["timeSlicing"]["resources"] == [{"name": "nvidia.com/gpu", "replicas": 4}]
    run({"name": "n2"}, **sliced)
    assert [item["metadata"]["name"] for item in get("daemonsets")["items"]] == [new]


def test_it_stands_back_where_the_gpu_operator_runs():
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {"group": "nvidia.com", "scope": "Cluster", "names": {"kind": "ClusterPolicy", "plural": "clusterpolicies"}}
    spec["versions"] = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
    create("apiextensions.k8s.io/v1", "CustomResourceDefinition", "clusterpolicies.nvidia.com", spec=spec)
    kubectl("wait", "--for=condition=Established", "crd/clusterpolicies.nvidia.com")
    create("nvidia.com/v1", "ClusterPolicy", "cluster-policy", spec={})
    result = run()
    assert (result["changed"], {item["status"] for item in result["findings"]}) == (False, {"skip"})
    kubectl(
        "patch", "clusterpolicy", "cluster-policy", "--type=merge", "-p", '{"spec":{"devicePlugin":{"enabled":false}}}'
    )
    assert run()["changed"]


def test_another_plugin_and_an_unknown_node_are_refused():
    pod = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "ctr", "image": IMAGE}]}}
    create("apps/v1", "DaemonSet", "theirs", spec={"selector": {"matchLabels": {"a": "b"}}, "template": pod})
    result = run({"name": "n1"}, {"name": "n9"})
    assert not result["changed"]
    assert "kube-system/theirs runs a device plugin too" in result["msg"]
    assert "the cluster has no node n9" in result["msg"]


def test_a_plugin_that_counted_other_devices_is_restarted_on_an_idle_node_and_a_lost_gpu_never_passes():
    run()
    offers("n2", 7)
    plugin_pod("n2")
    assert not run(busy="a container holds GPUs")["changed"]
    assert [diff["before_header"] for diff in run()["diff"]] == ["Pod n2"]
    assert "8 of 8 GPUs; nvidia-smi hangs" in run({"name": "n1", "flaw": "nvidia-smi hangs"})["msg"]
