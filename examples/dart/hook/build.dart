import 'dart:io';

import 'package:code_assets/code_assets.dart';
import 'package:crypto/crypto.dart';
import 'package:hooks/hooks.dart';
import 'package:litert_lm_example/src/bundle.dart';

Future<void> main(List<String> arguments) => build(arguments, (input, output) async {
  if (!input.config.buildCodeAssets) return;

  // The file that `package.index` in pins.yaml names.
  final index = input.packageRoot.resolve('native/litert_lm.json');
  output.dependencies.add(index);
  final libraries = await fetchLibraries(
    index: File.fromUri(index),
    os: input.config.code.targetOS.name,
    architecture: input.config.code.targetArchitecture.name,
    cache: Directory.fromUri(input.outputDirectoryShared),
    sha256Of: (file) async => '${await sha256.bind(file.openRead()).first}',
  );
  for (final library in libraries) {
    output.assets.code.add(
      CodeAsset(
        package: input.packageName,
        name: library.uri.pathSegments.last,
        linkMode: DynamicLoadingBundled(),
        file: library.uri,
      ),
    );
  }
});
