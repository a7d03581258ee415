from device.emulator import device  # noqa: F401 (a fixture)
