"""The `gpu-inventory` command."""

import sys


def main() -> None:
    if sys.version_info < (3, 11):
        print(
            "gpu-inventory: the command needs Python 3.11 or newer; this one can run only "
            "gpu_inventory.client and the SkyPilot hooks",
            file=sys.stderr,
        )
        sys.exit(2)
    from gpu_inventory.cli.collector import collector_paused

    with collector_paused():
        from gpu_inventory.cli import main as cli

    cli.main()


if __name__ == "__main__":
    main()
