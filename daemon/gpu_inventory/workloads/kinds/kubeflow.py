"""The jobs of Kubeflow's Training Operator and MPI Operator."""

from gpu_inventory.workloads.field import Field
from gpu_inventory.workloads.role import Kind, Role, Surroundings, name_of, role_of

_ROLES = {
    "PyTorchJob": ("pytorchReplicaSpecs", ("Master", "Worker")),
    "TFJob": ("tfReplicaSpecs", ("Chief", "Master", "PS", "Worker", "Evaluator")),
    "MPIJob": ("mpiReplicaSpecs", ("Launcher", "Worker")),
    "PaddleJob": ("paddleReplicaSpecs", ("Master", "Worker")),
    "XGBoostJob": ("xgbReplicaSpecs", ("Master", "Worker")),
    "JAXJob": ("jaxReplicaSpecs", ("Worker",)),
}
"""In the order in which they take quota."""


def _read(document: Field, _: Surroundings) -> list[Role]:
    kind = document.at("kind").text()
    key, known = _ROLES[kind]
    specs = document.at("spec", key).required()
    # The operator corrects the case of a role's name.
    written = {name.lower(): name for name in specs.mapping()}
    names = {name: written.pop(name.lower()) for name in known if name.lower() in written}
    roles = []
    for name, as_written in (names | {name: name for name in written.values()}).items():
        replicas = specs.at(as_written, "replicas")
        # An MPI worker with no count is none to the operator, and one to Kueue.
        is_mpi_worker = (kind, name) == ("MPIJob", "Worker")
        short = name.lower()
        labels = {"job-name": name_of(document), "replica-type": short}
        labels |= {"job-role": short} if kind == "MPIJob" or name == "Master" else {}
        roles.append(
            role_of(
                specs.at(as_written, "template"),
                replicas.number(0 if is_mpi_worker else 1),
                name=name,
                labels={f"training.kubeflow.org/{k}": value for k, value in labels.items()},
                queued_replicas=replicas.number(1),
            )
        )
    return roles


KINDS = tuple(
    Kind(group="kubeflow.org", name=name, plural=f"{name.lower()}s", read=_read) for name in _ROLES
)
