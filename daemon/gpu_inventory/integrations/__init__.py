"""Plug-ins for other tools. They import only `gpu_inventory.client`."""
