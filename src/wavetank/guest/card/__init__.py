"""The GPU as a PCI card, with as much of the hardware as Linux's amdgpu and amdkfd drive.

Register numbers, packet layouts and table formats are those of AMD's headers in Linux 6.12, under
drivers/gpu/drm/amd. Each module names the headers that its facts come from.
"""
