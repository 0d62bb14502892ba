"""Android manifests, as text and as Android's own compiler writes them."""

import zipfile
from pathlib import Path

from elfkit import need, program, run

FRAMEWORK = Path("/usr/share/android-framework-res/framework-res.apk")


def manifest_text(min_sdk=None, application="<application/>", attributes="", target_sdk=None):
    target = f'android:targetSdkVersion="{target_sdk}"' if target_sdk else ""
    uses_sdk = f'<uses-sdk android:minSdkVersion="{min_sdk}" {target}/>' if min_sdk else ""
    return (
        '<manifest xmlns:android="http://schemas.android.com/apk/res/android" '
        f'package="x.y" {attributes}>{uses_sdk}{application}</manifest>'
    )


def compiled(folder, text):
    need(FRAMEWORK.exists(), "android-framework-res")
    source, apk = folder / "source.xml", folder / "compiled.zip"
    source.write_text(text)
    lenient = "--warn-manifest-validation"  # Debian's aapt2 is older than uses-native-library
    run(program("aapt2"), "link", lenient, "-I", FRAMEWORK, "--manifest", source, "-o", apk)
    with zipfile.ZipFile(apk) as archive:
        return archive.read("AndroidManifest.xml")
