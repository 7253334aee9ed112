"""Kubernetes' own kinds. One that is scaled to zero is asked about as one replica."""

from gpu_inventory.workloads.field import Field
from gpu_inventory.workloads.role import Kind, Role, Surroundings, name_of, role_of

_NEW = "(new)"
"""For a label whose value the controller makes up, and that no present pod has."""


def job_pods(spec: Field) -> int:
    pods = spec.at("parallelism").number(1) or 1
    return min(pods, spec.at("completions").typed(int, 0) or pods) if pods > 1 else 1


def job_labels(name: str) -> dict[str, str]:
    short = {"job-name": name, "controller-uid": f"{_NEW} {name}"}
    return short | {f"batch.kubernetes.io/{key}": value for key, value in short.items()}


def _pod(document: Field, _: Surroundings) -> list[Role]:
    return [role_of(document, 1, is_bare_pod=True)]


def _job(document: Field, _: Surroundings) -> list[Role]:
    spec = document.at("spec").required()
    return [role_of(spec.at("template"), job_pods(spec), labels=job_labels(name_of(document)))]


def _cron_job(document: Field, _: Surroundings) -> list[Role]:
    spec = document.at("spec", "jobTemplate", "spec").required()
    labels = job_labels(f"{name_of(document)} {_NEW}")
    return [role_of(spec.at("template"), job_pods(spec), labels=labels)]


def _replicated(document: Field, _: Surroundings) -> list[Role]:
    spec, kind = document.at("spec").required(), document.at("kind").text()
    revision = {"Deployment": "pod-template-hash", "StatefulSet": "controller-revision-hash"}
    return [
        role_of(
            spec.at("template"),
            spec.at("replicas").number(1) or 1,
            labels={revision[kind]: f"{_NEW} {name_of(document)}"} if kind in revision else {},
            claim_templates=spec.at("volumeClaimTemplates").entries(),
        )
    ]


KINDS = (
    Kind(group="", name="Pod", plural="", read=_pod, schema="V1Pod", queues_pods=True),
    Kind(group="batch", name="Job", plural="jobs", read=_job, schema="V1Job"),
    Kind(
        group="batch",
        name="CronJob",
        plural="cronjobs",
        read=_cron_job,
        schema="V1CronJob",
        queue_at=("spec", "jobTemplate", "metadata"),
    ),
    *(
        Kind(
            group=group,
            name=name,
            plural=f"{name.lower()}s",
            read=_replicated,
            schema=f"V1{name}",
            queues_pods=True,
        )
        for group, name in (
            ("apps", "Deployment"),
            ("apps", "StatefulSet"),
            ("apps", "ReplicaSet"),
            ("", "ReplicationController"),
        )
    ),
)
