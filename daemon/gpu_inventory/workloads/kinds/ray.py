"""KubeRay's RayCluster, RayJob and RayService."""

from msgspec.structs import replace

from gpu_inventory.core.basics.reasons import Reason
from gpu_inventory.core.basics.records import Notice, Raw
from gpu_inventory.workloads.checks import check_resources
from gpu_inventory.workloads.field import MAX_COUNT, Field
from gpu_inventory.workloads.queueing import QUEUE_LABEL
from gpu_inventory.workloads.role import Kind, Role, Surroundings, made_up, name_of, role_of

_AUTOSCALER = {"cpu": "500m", "memory": "512Mi"}
_SUBMITTER: Raw = {
    "name": "ray-job-submitter",
    "resources": {
        "requests": {"cpu": "500m", "memory": "200Mi"},
        "limits": {"cpu": "1", "memory": "1Gi"},
    },
}


def _cluster(spec: Field, document: Field) -> list[Role]:
    def labels(node_type: str, group: str) -> dict[str, str]:
        own = {
            "cluster": name_of(document),
            "node-type": node_type,
            "group": group,
            "is-ray-node": "yes",
        }
        return {f"ray.io/{key}": value for key, value in own.items()}

    template = spec.required().at("headGroupSpec", "template")
    head = role_of(template, 1, name="head", labels=labels("head", "headgroup"))
    if spec.at("enableInTreeAutoscaling").flag():
        given = spec.at("autoscalerOptions", "resources")
        check_resources(given)
        sidecar = {"resources": given.mapping() or {"limits": _AUTOSCALER}}
        doubts = _if_queued(document, "Kueue refuses an autoscaling cluster unless it is elastic")
        head = replace(head, more_containers=(sidecar,), doubts=doubts)
    roles = [head]
    for group in spec.at("workerGroupSpecs").entries():
        name, hosts = group.at("groupName").text("worker"), group.at("numOfHosts").number(1) or 1
        written, least = group.at("replicas").number(0), group.at("minReplicas").number(0)
        most = group.at("maxReplicas").typed(int, MAX_COUNT)
        replicas = 0 if group.at("suspend").flag() else max(least, min(written, most))
        roles.append(
            role_of(
                group.at("template"),
                replicas * hosts,
                name=name,
                labels=labels("worker", name),
                queued_replicas=written * hosts,  # Kueue neither clamps nor suspends.
            )
        )
    return roles


def _if_queued(document: Field, detail: str) -> tuple[Notice, ...]:
    is_queued = document.at("metadata", "labels", QUEUE_LABEL).is_set
    return (Notice(Reason.QUEUE, detail),) if is_queued else ()


def _ray_cluster(document: Field, _: Surroundings) -> list[Role]:
    return _cluster(document.at("spec"), document)


def _ray_service(document: Field, _: Surroundings) -> list[Role]:
    return _cluster(document.at("spec", "rayClusterConfig"), document)


def _ray_job(document: Field, _: Surroundings) -> list[Role]:
    spec = document.at("spec")
    mode, template = spec.at("submissionMode").text("K8sJobMode"), spec.at("submitterPodTemplate")
    submitter = (
        role_of(template, 1, name="submitter")
        if template.is_set
        else made_up({"containers": [_SUBMITTER]}, spec, 1, name="submitter")
    )
    if spec.at("clusterSelector").mapping():
        doubt = Notice(
            Reason.RAY_CLUSTER, "it runs in a RayCluster that exists, whose room is not evaluated"
        )
        return [
            replace(
                submitter, replicas=int(mode == "K8sJobMode"), queued_replicas=0, doubts=(doubt,)
            )
        ]
    head, *workers = _cluster(spec.at("rayClusterSpec"), document)
    if mode == "SidecarMode":
        head = replace(head, more_containers=(*head.more_containers, _SUBMITTER))
    if not spec.at("shutdownAfterJobFinishes").flag():
        doubts = _if_queued(document, "Kueue refuses a RayJob without shutdownAfterJobFinishes")
        head = replace(head, doubts=head.doubts + doubts)
    return [head, *workers, *([submitter] if mode == "K8sJobMode" else [])]


KINDS = (
    Kind(group="ray.io", name="RayCluster", plural="rayclusters", read=_ray_cluster),
    Kind(group="ray.io", name="RayJob", plural="rayjobs", read=_ray_job),
    Kind(group="ray.io", name="RayService", plural="rayservices", read=_ray_service),
)
