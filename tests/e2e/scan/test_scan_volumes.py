"""Host folders that reach a container by other ways than a bind mount, and keys that a template has yet to fill in."""
import json

import pytest

from harness.scanning import Scan, pod


def compose(**options):
    return json.dumps({"services": {"a": {"image": "a", "volumes": ["v:/v"]}},
                       "volumes": {"v": {"driver_opts": options}}})


def forms(kind, options):
    yield compose(type=kind, device=kind, o=options)
    yield (f"docker run --mount 'type=volume,dst=/v,volume-opt=type={kind},volume-opt=device={kind},"
           f"\"volume-opt=o={options}\"' a")
    yield f"docker volume create --opt type={kind} --opt device={kind} --opt o={options} v\ndocker run -v v:/v a"


@pytest.mark.parametrize("kind, options, failing", [
    ("overlay", "lowerdir=/srv/a:/home/ann/.aws,upperdir=/srv/u,workdir=/srv/w", {"credential-file"}),
    ("overlay", "lowerdir=/srv/a,upperdir=/usr/bin,workdir=/srv/w", {"host-mount"}),
    ("overlay", "lowerdir=/usr/bin,upperdir=/srv/u,workdir=/srv/w", set()),
    ("proc", "rw", {"host-mount"}),
    ("tmpfs", "size=1m", set()),
])
def test_a_volumes_filesystem_is_judged_by_what_it_shows(user_box, kind, options, failing):
    for text in forms(kind, options):
        scan = Scan(user_box, "-", input=text)
        assert (scan.ids("fail"), scan.code) == (failing, 1 if failing else 0), text


def test_an_overlay_with_unknown_layers_is_no_pass(user_box):
    for options in "${NOT_SET}", "lowerdir=${NOT_SET}":
        assert Scan(user_box, "-", input=compose(type="overlay", device="overlay", o=options)).code == 3


def test_an_oci_overlay_is_judged(user_box):
    for layer, failing in ("/home/ann/.aws", True), ("/srv/a", False):
        mount = {"destination": "/v", "type": "overlay", "source": "overlay", "options": [f"lowerdir={layer}"]}
        scan = Scan(user_box, "-", input=json.dumps({"ociVersion": "1.0.2", "process": {}, "mounts": [mount]}))
        assert ("credential-file" in scan.ids("fail")) == failing


@pytest.mark.parametrize("mount, status", [
    ("/srv/other/.git/hooks:/d", "fail"), ("/srv/other/.vscode:/d", "fail"), ("./.git:/d", "fail"),
    ("./.vscode:/d", "warn"), ("/srv/other/.git/hooks:/d:ro", None), (".:/d", None),
])
def test_a_mounted_trigger_counts_if_it_can_be_written(user_box, mount, status):
    path = user_box.write("compose.yaml", json.dumps({"services": {"a": {"image": "a", "volumes": [mount]}}}))
    found = Scan(user_box, path).having("fail", "warn", check="writable-trigger")
    assert [each["status"] for each in found] == ([status] if status else [])


@pytest.mark.parametrize("spec, code", [
    ("  ${SETTING}: true", 3),
    ("  securityContext: {'{{ .key }}': true}", 3),
    ("  volumes: [{name: v, $KIND: {path: /}}]", 3),
    ("  initContainers: [{name: i, env: [{name: DOCKER_HOST, valueFrom: {configMapKeyRef: {name: c, key: k}}}]}]", 3),
    ("  nodeSelector: {'${LABEL}': a}", 0),
])
def test_a_setting_that_comes_from_elsewhere_is_unknown(user_box, spec, code):
    assert Scan(user_box, "-", input=pod(spec=spec)).code == code
