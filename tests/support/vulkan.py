"""The software Vulkan driver that the engine accepts. Debian 12's llvmpipe is too old for it."""

from pathlib import Path

from elfkit import need


def swiftshader():
    """The environment that makes SwiftShader the only driver."""
    folders = ("/usr/lib/chromium", "/opt/google/chrome")
    drivers = filter(Path.exists, (Path(each, "vk_swiftshader_icd.json") for each in folders))
    driver = need(next(drivers, None), "SwiftShader (Debian's chromium-common, or Chrome)")
    return {"VK_DRIVER_FILES": str(driver)}
