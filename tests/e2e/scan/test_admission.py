"""berm admission, against a real kube-apiserver."""
import contextlib
import copy
import ipaddress
import json
import os
import re
import subprocess

import pytest

from harness.cluster import PROGRAMS, Cluster, eventually
from harness.processes import describe
from workstation import layout

EXAMPLES = layout.CHECKOUT / "examples/kubernetes"
MOUNT_CHECKS = {"runtime-socket", "agent-socket", "host-mount", "credential-file"}
ENFORCED = MOUNT_CHECKS | {"privileged", "capabilities", "host-network", "host-pid", "host-ipc", "service-account",
                           "writable-trigger"}


def berm(*words):
    return subprocess.run([layout.BERM, *words], capture_output=True, text=True, timeout=60)


def container(name="agent", **fields):
    return {"name": name, "image": "registry.test/agent", **fields}


def spec(**fields):
    return {"automountServiceAccountToken": False, "containers": [container()], **fields}


def mounting(path, read_only=False, at="/mnt/x", **mount):
    return spec(volumes=[{"name": "x", "hostPath": {"path": path}}],
                containers=[container(volumeMounts=[{"name": "x", "mountPath": at, "readOnly": read_only, **mount}])])


def nested(read_only):
    pod_spec = mounting("/srv/data", read_only)
    pod_spec["volumes"].append({"name": "y", "hostPath": {"path": "/srv//data/part"}})
    return pod_spec


def adding(*names):
    return {"securityContext": {"capabilities": {"add": list(names)}}}


def workload(pod_spec, kind="Pod", name="agent"):
    labels = {"app": "agent"}
    template = {"metadata": {"labels": labels}, "spec": pod_spec}
    job = {"template": {"spec": {**pod_spec, "restartPolicy": "Never"}}}
    version, body = {
        "Pod": ("v1", {"spec": pod_spec}),
        "PodTemplate": ("v1", {"template": template}),
        "ReplicationController": ("v1", {"spec": {"template": template}}),
        "Job": ("batch/v1", {"spec": job}),
        "CronJob": ("batch/v1", {"spec": {"schedule": "@daily", "jobTemplate": {"spec": job}}}),
    }.get(kind, ("apps/v1", {"spec": {"selector": {"matchLabels": labels}, "template": template}}))
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **copy.deepcopy(body)}


PRIVILEGED = {"securityContext": {"privileged": True}}
BAD = workload(spec(hostPID=True))
KINDS = ["Pod", "PodTemplate", "ReplicationController", "Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job",
         "CronJob"]
CASES = [
    (spec(), set()),
    (spec(hostNetwork=False, hostPID=False, containers=[container(securityContext={"privileged": False})]), set()),
    (spec(hostNetwork=True), {"host-network"}),
    (spec(hostPID=True, hostIPC=True), {"host-pid", "host-ipc"}),
    (spec(containers=[container(), container("b", **PRIVILEGED)]), {"privileged"}),
    (spec(initContainers=[container("init", **PRIVILEGED)]), {"privileged"}),
    (spec(hostNetwork=True, securityContext={"windowsOptions": {"hostProcess": True}}), {"privileged", "host-network"}),
    (spec(containers=[container(**adding("CHOWN", "NET_RAW"))]), set()),
    (spec(containers=[container(**adding("CHOWN", "cap_sys_admin"))]), {"capabilities"}),
    (spec(initContainers=[container("init", **adding("all"))]), {"capabilities"}),
    (spec(containers=[container(env=[{"name": "DOCKER_HOST", "value": "tcp://10.1.2.3:2375"}])]), {"runtime-socket"}),
    (spec(containers=[container(env=[{"name": "DOCKER_HOST", "value": "unix:///x"}, {"name": "A"}])]), set()),
    ({"containers": [container()]}, {"service-account"}),
    (spec(automountServiceAccountToken=True), {"service-account"}),
    (spec(volumes=[{"name": "t", "projected": {"sources": [{"serviceAccountToken": {"path": "t"}}]}}]),
     {"service-account"}),
    (spec(volumes=[{"name": "t", "projected": {"sources": [{"configMap": {"name": "c"}}]}}, {"name": "e"}]), set()),
    (mounting("/var/run/docker.sock", True), {"runtime-socket"}),
    (mounting("//var/./run//containerd/", True), {"runtime-socket", "host-mount"}),
    (mounting("/run/containerd/io.containerd.runtime.v2.task/k8s.io", True), {"host-mount"}),
    (mounting("/", subPath="srv/data"), MOUNT_CHECKS),
    (mounting("/usr", True, subPath="share"), set()),
    (nested(read_only=False), {"host-mount"}),
    (nested(read_only=True), set()),
    (mounting("/srv/repo/.git/hooks"), {"writable-trigger"}),
    (mounting("/srv/repo/.git/hooks", True), set()),
    (mounting("/srv/repo", subPath=".VSCode"), {"writable-trigger"}),
    (mounting("/srv/repo/.claude/worktrees/a"), set()),
    (mounting("/var/lib/jenkins/.ssh", True), {"credential-file"}),
    (mounting("/var/lib/jenkins/.ssh/id_rsa.pub", True), set()),
    (mounting("/var/roothome/.bashrc"), {"host-mount"}),
    (spec(volumes=[{"name": "g", "gitRepo": {"repository": "https://other.test/a"}}]), {"host-mount"}),
    (spec(volumes=[{"name": "n", "nfs": {"server": "10.1.2.3", "path": "/"}}]), {"host-mount"}),
    (spec(volumes=[{"name": "c", "persistentVolumeClaim": {"claimName": "c"}}]), set()),
    (spec(containers=[container(**adding("\u017fys_adm\u0131n"))]), {"capabilities"}),
    (mounting("var/run/crio"), {"runtime-socket"}),
    (mounting("/proc/1/root/proc/self/root/var/run/podman"), {"runtime-socket"}),
    (mounting("/srv/engine", at="/var/run/docker.sock"), {"runtime-socket"}),
    (mounting("/srv", subPath="ci/docker.sock"), {"runtime-socket"}),
    (spec(volumes=[{"name": "unused", "hostPath": {"path": "/run/docker.sock"}}]), {"runtime-socket"}),
    (mounting("/run/user/1000/bus"), {"agent-socket"}),
    (mounting("/", True), MOUNT_CHECKS),
    (mounting("/var/home/ann/.aws/config", True), {"credential-file"}),
    (mounting("/root/.ssh/known_hosts", True), set()),
    (mounting("/var/lib/kubelet/pods", True), {"host-mount"}),
    (mounting("/dev/nvme0n1"), {"host-mount"}),
    (mounting("/usr/bin"), {"host-mount"}),
    (mounting("/usr/bin", True), set()),
    (mounting("/etc/ssl/certs", True), set()),
    (mounting("/etcetera"), set()),
    (mounting("/srv/line\nbreak/docker.sock"), {"runtime-socket"}),
]


def checks_in(texts):
    return set(re.findall(r"berm ([a-z-]+): ", " ".join(texts)))


def verdict(cluster, item, namespace):
    status, text, warnings = cluster.create(item, namespace)
    assert status == 201 or checks_in([text]), text
    return "denied" if status != 201 else "warned" if checks_in(warnings) else "admitted"


def install(cluster, *flags, name, namespace, expect):
    """Applies the output under names of its own, and waits for the server to take it up."""
    printed = berm("admission", *flags)
    assert printed.returncode == 0, describe(printed)
    cluster.kubectl("apply", "-f", "-", input=printed.stdout.replace("berm-containment", name))
    eventually(lambda: expect(cluster.create(BAD, namespace)), f"the policy {name}")


def is_denied(answer):
    return answer[0] == 403


def broken_checks(cluster, item):
    """Warn mode names every check, where deny mode stops at the first."""
    status, text, warnings = cluster.create(item, "warned")
    assert status == 201, text
    assert all(checks_in([warning]) for warning in warnings if "ValidatingAdmissionPolicy" in warning), warnings
    return checks_in(warnings)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    if not (PROGRAMS / "kube-apiserver").exists():
        pytest.skip("run scripts/fetch-kubernetes first")
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("cluster"))) as cluster:
        cluster.start()
        cluster.add_namespace("contained", {"berm/contain": "true"})
        cluster.add_namespace("warned", {"trial.test/berm": "on"})
        cluster.add_namespace("plain")
        install(cluster, name="deny", namespace="contained", expect=is_denied)
        install(cluster, "--mode", "warn", "--label=trial.test/berm=on", name="warn", namespace="warned",
                expect=lambda answer: answer[2])
        yield cluster


def test_each_way_out_is_denied(cluster):
    for pod_spec, expected in CASES:
        pod = workload(pod_spec)
        assert verdict(cluster, pod, "plain") == "admitted"
        assert broken_checks(cluster, pod) == expected, pod
        assert verdict(cluster, pod, "contained") == ("denied" if expected else "admitted"), pod
    refusal = cluster.create(workload(mounting("/run")), "contained")[1]
    assert "berm runtime-socket: hostPath /run is or holds" in refusal
    assert verdict(cluster, workload(mounting("/proc/1/root" * 9 + "/etc")), "contained") == "denied"
    hidden = {"name": "DOCKER_HOST", "valueFrom": {"configMapKeyRef": {"name": "c", "key": "k"}}}
    assert broken_checks(cluster, workload(spec(containers=[container(env=[hidden])]))) == {"runtime-socket"}


def workloads_in(cluster, path):
    text = cluster.kubectl("create", "--namespace=warned", "--dry-run=client", "-o", "json", "-f", path).stdout
    items = json.loads("[" + text.replace("\n}\n{", "\n},{") + "]")
    return [item for item in items if item["kind"] in KINDS]


def disagreements(cluster, path, items):
    """The server denies what the scan fails, and any token, of which the scan may only warn."""
    scanned = berm("scan", "--json", path)
    assert scanned.returncode in (0, 1) and items, describe(scanned)
    findings = [found for found in json.loads(scanned.stdout)["findings"] if found["id"] in ENFORCED
                and (found["status"] == "fail" or (found["id"], found["status"]) == ("service-account", "warn"))]
    for item in items:
        name = f"{item['kind']} {item['metadata']['name']}"
        by_scan = {found["id"] for found in findings if found["workload"] == name}
        by_server = broken_checks(cluster, item)
        if by_scan != by_server:
            yield item, by_scan, by_server


def test_the_server_and_the_scan_agree_on_the_fixtures(cluster):
    paths = [*(layout.CHECKOUT / "tests/fixtures/scan/kubernetes").iterdir(), *EXAMPLES.iterdir()]
    assert len(paths) > 5
    for path in paths:
        assert list(disagreements(cluster, path, workloads_in(cluster, path))) == []


def test_the_server_and_the_scan_agree_on_every_row_of_the_tables(cluster, tmp_path):
    tables = "".join((layout.CHECKOUT / f"src/catalog/{name}.c").read_text() for name in ("host_access", "credentials"))
    rows = {row.replace("~", "/home/ann").replace("$RUN", "/run/user/1000").replace("*", "x")
            for row in re.findall(r'\{"((?:/|~|\$RUN|\*[^"]*(?:/|sock))[^"]*)"', tables)}
    paths = sorted(rows | {os.path.dirname(row) or "/" for row in rows})
    spellings = [("", ""), ("/", "/./part"), ("/proc/1/root", "-other"), ("/var", "/"), ("/host_mnt/private", "")]
    specs = [pod_spec for pod_spec, _ in CASES]
    for number, path in enumerate(paths):
        before, after = spellings[number % len(spellings)]
        specs += [mounting(path, number % 2 == 0), mounting(before + path + after, number % 2 == 1)]
    specs += [spec(containers=[container(**adding(name))]) for name in re.findall(r'\{"(\w+)", [UED]', tables)]
    triggers = re.findall(r'\{"([^"]+)", FAMILY_', (layout.CHECKOUT / "src/catalog/triggers.c").read_text())
    specs += [mounting(f"/srv/a/{path}".replace("*", "x"))
              for path in sorted({*triggers, *(os.path.dirname(row.rstrip("/")) for row in triggers)})]
    assert len(specs) > 600
    pods = [workload(pod_spec, name=f"p{number}") for number, pod_spec in enumerate(specs)]
    (tmp_path / "pods.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": pods}))
    assert list(disagreements(cluster, tmp_path / "pods.json", pods)) == []


def test_controllers_are_judged(cluster):
    for kind in KINDS:
        assert verdict(cluster, workload(spec(), kind), "contained") == "admitted", kind
        for pod_spec in (spec(hostPID=True), mounting("/run"), {"containers": [container()]}):
            assert verdict(cluster, workload(pod_spec, kind), "contained") == "denied", kind


def test_an_account_can_turn_its_token_off(cluster):
    cluster.add_account("contained", "tokenless", automountServiceAccountToken=False)
    cluster.add_account("contained", "usual")
    for account, expected in (("tokenless", "admitted"), ("usual", "denied")):
        pod_spec = {"serviceAccountName": account, "containers": [container()]}
        assert verdict(cluster, workload(pod_spec, "Deployment"), "contained") == "admitted"
        assert verdict(cluster, workload(pod_spec), "contained") == expected


def test_updates_and_debug_containers_are_judged(cluster):
    assert cluster.create(workload(spec(), name="kept"), "contained", keep=True)[0] == 201
    door = "/api/v1/namespaces/contained/pods/kept/ephemeralcontainers"
    for fields, status in ((PRIVILEGED, 403), (adding("SYS_PTRACE"), 403), ({}, 200)):
        change = {"ephemeralContainers": [container("debug", **fields)]}
        assert cluster.request("PATCH", door, {"spec": change})[0] == status

    cluster.add_namespace("late")
    assert cluster.create(workload(spec(hostPID=True), "Deployment"), "late", keep=True)[0] == 201
    cluster.request("PATCH", "/api/v1/namespaces/late", {"metadata": {"labels": {"berm/contain": "true"}}})
    eventually(lambda: is_denied(cluster.create(BAD, "late")), "the label")
    for change, status in (({"replicas": 0}, 200), ({"template": {"spec": {"hostIPC": True}}}, 403),
                           ({"template": {"spec": {"hostPID": False}}}, 200)):
        answer = cluster.request("PATCH", "/apis/apps/v1/namespaces/late/deployments/agent", {"spec": change})
        assert answer[0] == status, answer


def test_a_large_pod_is_within_the_servers_budget(cluster):
    mounts = [{"name": f"v{n}", "mountPath": f"/mnt/data/{n}", "subPath": "a/b"} for n in range(10)]
    pod_spec = spec(volumes=[{"name": f"v{n}", "hostPath": {"path": f"/srv/data/set-{n}"}} for n in range(10)],
                    containers=[container(f"c{n}", volumeMounts=mounts) for n in range(5)])
    assert verdict(cluster, workload(pod_spec), "contained") == "admitted"


def test_the_examples_are_admitted_and_start_only_when_contained(cluster, user_box):
    """There is no node, so berm's own sandbox stands in for a tight pod, and the test host for a loose one."""
    examples = sorted(EXAMPLES.glob("*.yaml"))
    assert examples
    for path in examples:
        cluster.kubectl("apply", "--namespace=contained", "--dry-run=server", "-f", path)
        read = cluster.kubectl("create", "--dry-run=client", "-o", "jsonpath={.spec.template.spec}", "-f", path)
        pod_spec = json.loads(read.stdout)
        assert verdict(cluster, workload(pod_spec), "contained") == "admitted"
        entrypoint = [*pod_spec["containers"][0]["command"], "echo", "agent-started"]
        tight, loose = user_box.run(entrypoint), user_box.host(entrypoint)
        assert (tight.returncode, tight.stdout) == (0, "agent-started\n"), describe(tight)
        assert loose.returncode == 1 and "agent-started" not in loose.stdout.splitlines(), describe(loose)


def test_audit_mode_only_logs(cluster):
    cluster.add_namespace("audited")
    install(cluster, "--mode=audit", "--namespace", "audited", "--label", "no=one", "--skip", "host-ipc", name="audit",
            namespace="audited", expect=lambda _: "berm host-pid" in cluster.audit_log.read_text())
    assert verdict(cluster, workload(spec(hostIPC=True, hostNetwork=True)), "audited") == "admitted"
    eventually(lambda: "berm host-network" in cluster.audit_log.read_text(), "the audit log")
    assert "berm host-ipc" not in cluster.audit_log.read_text()
    assert "NetworkPolicy" not in berm("admission", "--mode=audit").stdout


def test_the_network_policy_opens_only_what_is_public_or_named(cluster):
    cluster.add_namespace("named")
    install(cluster, "--namespace", "named", "--allow-private", "10.1.2.3:5432", "--allow-private", "100.64.0.0/10",
            "--allow-pods", "tools/app=proxy:3128", name="named", namespace="named", expect=is_denied)
    path = "/apis/networking.k8s.io/v1/namespaces/{}/networkpolicies/berm-egress"
    policy, unplaced = (json.loads(cluster.request("GET", path.format(space))[1])["spec"]
                        for space in ("named", "default"))
    assert (policy["podSelector"], policy["policyTypes"]) == ({}, ["Egress"])
    assert unplaced["podSelector"] == {"matchLabels": {"berm/contain": "true"}}
    peers = [(peer, {(port["protocol"], port["port"]) for port in rule.get("ports", [])})
             for rule in policy["egress"] for peer in rule["to"]]

    def reaches(text, port=443):
        def within(block):
            return ipaddress.ip_address(text) in ipaddress.ip_network(block)
        return any(within(peer["ipBlock"]["cidr"]) and not any(map(within, peer["ipBlock"].get("except", [])))
                   and (not ports or ("TCP", port) in ports) for peer, ports in peers if "ipBlock" in peer)

    assert all(map(reaches, ["203.0.113.10", "2001:db8:1::10", "100.64.0.1"])) and reaches("10.1.2.3", 5432)
    assert not any(map(reaches, ["10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.169.254", "168.63.129.16", "fe80::1",
                                 "100.100.100.200", "fd00:ec2::254", "64:ff9b::a01:203", "2002:a01:203::", "2001::1"]))
    assert [(*peer["namespaceSelector"]["matchLabels"].values(), peer["podSelector"]["matchLabels"], ports)
            for peer, ports in peers if "ipBlock" not in peer] == [
        ("kube-system", {"k8s-app": "kube-dns"}, {("TCP", 53), ("UDP", 53)}),
        ("tools", {"app": "proxy"}, {("TCP", 3128), ("UDP", 3128)})]


def test_all_except_spares_only_those(cluster):
    cluster.add_namespace("other")
    cluster.add_account("kube-system", "default")
    install(cluster, "--all-except", "plain,warned", name="wide", namespace="other", expect=is_denied)
    assert [verdict(cluster, BAD, space) for space in ("plain", "kube-system")] == ["admitted", "admitted"]
    cluster.kubectl("delete", "validatingadmissionpolicybinding", "wide")


@pytest.mark.parametrize("flags, says", [
    (["--mode", "block"], "not one of: deny, warn, audit"),
    (["--namespaces", "a"], "did you mean --namespace?"),
    (["--namespace", 'a"\nkind: x'], "not a namespace's name"),
    (["--label", "team"], "not a label"),
    (["--label", "a=b", "--all-except", "c"], "leave one of them out"),
    (["--allow-private", "intranet.test"], "knows no names"),
    (["--allow-pods", "tools:70000"], "NAMESPACE[/KEY=VALUE][:PORT]"),
    (["--skip", "terminal"], "not one of: runtime-socket"),
    (["--skip"], "needs a value"),
])
def test_a_bad_option_prints_no_policy(flags, says):
    result = berm("admission", *flags)
    assert (result.returncode, result.stdout) == (125, "") and says in result.stderr, describe(result)
