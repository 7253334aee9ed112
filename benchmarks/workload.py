"""The benchmark cluster's objects: pods of about 8 KB, as the API server returns them."""

import random

from tests.support.objects import GPU, container, node, pod

PODS_PER_NODE = 30
GPU_PODS_PER_NODE = 5
NODE_NAME, POD_NAME = "node-xxxxx", "pod-xxxxxxxx"
ZONE = "topology.kubernetes.io/zone"
MARKER_NODE = node("marker", 100_000, "NVIDIA-L4")


def node_template():
    labels = {f"feature.node.kubernetes.io/cpu-cpuid.FLAG{i}": "true" for i in range(50)}
    raw = node(
        NODE_NAME,
        labels=labels | {"skypilot.co/accelerator": "h100"},
        resources={"cpu": 192, "memory": "2000Gi"},
    )
    raw["status"]["images"] = [
        {"names": [f"example.test/image-{i}@sha256:{'ab' * 32}"], "sizeBytes": 10**9}
        for i in range(25)
    ]
    return raw


def pod_template(gpus):
    requests = {"cpu": "2", "memory": "8Gi"} | ({GPU: "1"} if gpus else {})
    main = container(
        requests,
        env=[
            {"name": f"SETTING_NUMBER_{i}", "value": f"a-value-of-ordinary-length-{i}"}
            for i in range(26)
        ],
        volumeMounts=[{"name": f"volume-{i}", "mountPath": f"/mnt/volume-{i}"} for i in range(4)],
        command=["python", "-m", "train", "--config", "/mnt/volume-0/config.yaml"],
    )
    at = "2026-01-01T00:00:00Z"
    running = {
        "name": "main",
        "image": main["image"],
        "imageID": f"example.test/job@sha256:{'ab' * 32}",
        "ready": True,
        "restartCount": 0,
        "state": {"running": {"startedAt": at}},
        "resources": main["resources"],
        "allocatedResources": requests,
    }
    kinds = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    raw = pod(
        POD_NAME,
        NODE_NAME,
        namespace="bench",
        containers=[main],
        labels={"app": "train", "team": "research", "batch.kubernetes.io/job-name": "train"},
        volumes=[{"name": f"volume-{i}", "emptyDir": {}} for i in range(4)],
        status={
            "startTime": at,
            "containerStatuses": [running],
            "conditions": [{"type": k, "status": "True", "lastTransitionTime": at} for k in kinds],
        },
    )
    raw["metadata"]["ownerReferences"] = [
        {
            "apiVersion": "batch/v1",
            "kind": "Job",
            "name": "train",
            "uid": "0" * 36,
            "controller": True,
        }
    ]
    return raw


def stored_templates(plane, read):
    """A node, a CPU pod and a GPU pod, with all that the server adds. `read` picks their form."""
    found = []
    for raw in (node_template(), pod_template(0), pod_template(1)):
        plane.create(raw)
        found.append((read(raw), plane.patch(raw, {"metadata": {}})["metadata"]["uid"].encode()))
        plane.delete(raw)
    return found


def copy_of(template, node_index, pod_index=None, salt=0):
    """A name and its object. Names and UIDs keep their length, so protobuf stays valid."""
    content, uid = template
    name = on = f"node-{node_index:05}"
    content = content.replace(NODE_NAME.encode(), on.encode())
    if pod_index is not None:
        name = f"pod-{pod_index:08}"
        content = content.replace(POD_NAME.encode(), name.encode())
    return name, content.replace(uid, f"{salt}-{name}".rjust(36, "0").encode())


def population(templates, nodes, salt=0):
    for n in range(nodes):
        yield "nodes", *copy_of(templates[0], n, salt=salt)
        for p in range(PODS_PER_NODE):
            yield (
                "pods",
                *copy_of(templates[1 + (p < GPU_PODS_PER_NODE)], n, n * PODS_PER_NODE + p, salt),
            )


def partly_taken(nodes):
    """Nine nodes in ten have some of their GPUs taken, and no two have the same memory idle."""
    rng, objects = random.Random(nodes), []
    for index in range(nodes):
        name = f"node-{index:05}"
        labels = {ZONE: f"zone-{index % 3}", "pool": f"pool-{index % 2}"}
        objects.append(node(name, labels=labels, resources={"cpu": 192, "memory": "2000Gi"}))
        requests = {"cpu": rng.randint(1, 90), "memory": f"{rng.randint(1, 10**6)}Mi"}
        gpus = rng.randint(1, 7) if index % 10 else 0
        objects.append(pod(f"on-{name}", name, gpus, requests=requests, labels={"app": "train"}))
    return objects
