"""Runs inside SkyPilot's environment, and prints what real SkyPilot did with our hooks."""

import json
import logging
import os
import socket
from contextlib import suppress
from pathlib import Path

import sky
from sky import check, execution, skypilot_config
from sky.backends import backend_utils
from sky.backends.cloud_vm_ray_backend import RetryingVmProvisioner
from sky.provision.kubernetes import utils as kubernetes_utils
from sky.server import plugins
from sky.server.requests.request_names import AdminPolicyRequestName as Name
from sky.skylet import constants
from sky.utils import admin_policy_utils, config_utils
from sky.utils.plugin_extensions import NodeInfoSource

catalog = Path(constants.CATALOG_DIR).expanduser() / constants.CATALOG_SCHEMA_VERSION / "common"
catalog.mkdir(parents=True, exist_ok=True)
(catalog / "accelerators.csv").write_text("AcceleratorName,Clouds\nH100,\"['Kubernetes']\"\n")
check.get_cached_enabled_clouds_or_refresh = lambda *_, **__: [sky.clouds.Kubernetes()]

backend_utils.check_rsync_installed = lambda: None

warnings, handler = [], logging.Handler(logging.WARNING)
handler.emit = lambda record: warnings.append(record.getMessage())
logging.getLogger("sky.gpu_inventory").addHandler(handler)


def task(nodes=1, **resources):
    return sky.Task.from_yaml_config(
        {"resources": resources or {"accelerators": "H100:8"}, "num_nodes": nodes}
    )


def attempts(launched):
    tried = []

    def record(self, to_provision, *_, **__):
        tried.append(to_provision.region)
        raise sky.exceptions.ResourcesUnavailableError("recorded")

    RetryingVmProvisioner._retry_zones = record
    with suppress(sky.exceptions.ResourcesUnavailableError):
        execution.launch(launched, cluster_name="test")
    return tried


def config_after(*tasks, name=Name.OPTIMIZE, **options):
    dag = sky.Dag()
    for each in tasks:
        dag.add(each)
    return admin_policy_utils.apply(dag, name, **options)[1]


def order(*tasks, **options):
    return config_after(*tasks, **options)["kubernetes"]["allowed_contexts"]


found = {
    "attempts": attempts(task()),
    "pinned": attempts(task(accelerators="H100:8", infra="k8s/full")),
    "moved": [
        order(task(accelerators="H100-80GB:8", cpus="8+", memory="64+")),
        order(task(accelerators="A100:0.5")),
        order(task(ordered=[{"accelerators": "H100:8"}, {"accelerators": "L4:1"}])),
        order(task(any_of=[{"accelerators": "H100:1"}, {"accelerators": "A100:1"}])),
        order(task(), task(accelerators="L4:1")),
        order(task(), name=Name.JOBS_LAUNCH_CLUSTER),
    ],
    "unmoved": [
        order(task(nodes=2)),
        order(task(accelerators="H100:8", cpus=65)),
        order(task(accelerators="L4:1")),
        order(task(cpus=1)),
        order(task(), at_client_side=True),
        order(task(), name=Name.CLUSTER_EXEC),
    ],
}


def configured(accelerators, **kubernetes):
    resources = {"accelerators": accelerators}
    return sky.Task.from_yaml_config({"resources": resources, "config": {"kubernetes": kubernetes}})


def first(launched, **kubernetes):
    config = skypilot_config.to_dict()
    config["kubernetes"] |= kubernetes
    with skypilot_config.replace_skypilot_config(config_utils.Config(config)):
        return order(launched)[0]


only_here = {"spec": {"nodeSelector": {"kubernetes.io/hostname": "held"}}}
tolerant = {"spec": only_here["spec"] | {"tolerations": [{"key": "team", "operator": "Exists"}]}}
backwards = {"allowed_contexts": ["roomy", "full"]}
found["first"] = {
    "selector alone": first(configured("H100:8", pod_config=only_here), **backwards),
    "with toleration": first(configured("H100:8", pod_config=tolerant), **backwards),
    "context's own": first(
        task(),
        context_configs={"full": {"pod_config": tolerant}, "roomy": {"pod_config": tolerant}},
        **backwards,
    ),
    "over quota": first(task(), namespace="small"),
    "within quota": first(task(accelerators="H100:4"), namespace="small"),
    "could grow": first(task(accelerators="B200:8")),
    "served by DRA": first(task(accelerators="H200:1")),
}
workspace = {"workspaces": {"default": {"kubernetes": {"allowed_contexts": ["full", "roomy"]}}}}
with skypilot_config.replace_skypilot_config(
    config_utils.Config(skypilot_config.to_dict() | workspace)
):
    found["workspace"] = config_after(task())["workspaces"]["default"]["kubernetes"][
        "allowed_contexts"
    ]

found["own_view"] = kubernetes_utils.get_kubernetes_node_info("full").to_dict()
plugins.load_plugins(plugins.ExtensionContext())
found["our_view"] = NodeInfoSource.get("full").to_dict()
found["fallbacks"] = [NodeInfoSource.get(name) for name in ("denied", "unwatched")]
found["warnings_while_up"] = len(warnings)

with socket.create_server(("127.0.0.1", 0)) as silent:
    os.environ["GPU_INVENTORY_SERVER"] = f"http://127.0.0.1:{silent.getsockname()[1]}"
    found["slow"] = order(task(), task())
found["down"], found["warnings"] = order(task()), warnings
print(json.dumps(found))
