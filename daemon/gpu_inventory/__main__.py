from gpu_inventory.cli.main import main

main()
