"""What the rest needs of the machine: folders, safe writes, the cache, progress, devices and limits."""
