/// Calls the logic of examples/dart as its hook does, with sha256sum in place of package:crypto.
library;

import 'dart:io';

import 'package:litert_lm_example/src/bundle.dart';

Future<String> sha256sum(File file) async {
  final done = await Process.run('sha256sum', [file.path]);
  return (done.stdout as String).split(' ').first;
}

/// Prints the libraries of each platform, which is written as `linux/x64`.
Future<void> main(List<String> platforms) async {
  try {
    for (final platform in platforms) {
      final [os, architecture] = platform.split('/');
      final libraries = await fetchLibraries(
        index: File('native/litert_lm.json'),
        os: os,
        architecture: architecture,
        cache: Directory('output').absolute,
        sha256Of: sha256sum,
      );
      libraries.map((library) => library.path).forEach(print);
    }
  } on BundleException catch (error) {
    stderr.writeln(error);
    exitCode = 1;
  }
}
