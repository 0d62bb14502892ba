/// Downloads, checks and unpacks a bundle for the build hook. It needs only the SDK and tar.
library;

import 'dart:convert';
import 'dart:io';

typedef Sha256Of = Future<String> Function(File file);
typedef _Archive = ({Uri url, String sha256});

const _patience = Duration(seconds: 60);
final _libraryName = RegExp(r'\.so(\.\d+)*$');

class BundleException implements Exception {
  BundleException(this.message);

  final String message;

  @override
  String toString() => message;
}

/// The libraries of the bundle for [os] and [architecture], or none if [index] lists no bundle.
///
/// The archive is downloaded unless [cache] already has its files.
Future<List<File>> fetchLibraries({
  required File index,
  required String os,
  required String architecture,
  required Directory cache,
  required Sha256Of sha256Of,
}) async {
  final target = '$os-${architecture == 'x64' ? 'x86_64' : architecture}';
  final archive = _archiveFor(target, index);
  if (archive == null) return [];

  // The folder is named for the digest, and appears only when it is checked and complete.
  final bundles = Directory('${cache.path}/$target');
  final bundle = Directory('${bundles.path}/${archive.sha256}');
  if (!bundle.existsSync()) {
    if (bundles.existsSync()) bundles.deleteSync(recursive: true);
    final scratch = Directory('${bundles.path}/scratch')..createSync(recursive: true);
    try {
      final download = File('${scratch.path}/bundle.tar.gz');
      await _download(archive.url, download);
      final found = await sha256Of(download);
      if (found != archive.sha256) {
        throw BundleException(
          '${archive.url} has SHA-256 $found, but ${index.path} says ${archive.sha256}. '
          'Publish the files that the index was written for.',
        );
      }
      _unpack(download).renameSync(bundle.path);
    } finally {
      scratch.deleteSync(recursive: true);
    }
  }

  final files = bundle.listSync(recursive: true).whereType<File>();
  return files.where((file) => _libraryName.hasMatch(file.path)).toList();
}

_Archive? _archiveFor(String target, File index) {
  if (!index.existsSync()) {
    throw BundleException('${index.path} does not exist. `litert-bundler package` writes it.');
  }
  final artifacts = jsonDecode(index.readAsStringSync())['artifacts'];
  if (artifacts is! List) {
    throw BundleException('${index.path} lists no artifacts, so it is no index.');
  }
  for (final artifact in artifacts) {
    // Only a bundle has a target. The AAR, debug symbols and extra files have none.
    if (artifact['target'] == target) {
      return (url: Uri.parse(artifact['url'] as String), sha256: artifact['sha256'] as String);
    }
  }
  return null;
}

Future<void> _download(Uri url, File file) async {
  final client = HttpClient()
    ..connectionTimeout = _patience
    ..autoUncompress = false; // The digest is that of the compressed file.
  try {
    final request = await client.getUrl(url);
    final response = await request.close().timeout(_patience);
    if (response.statusCode != HttpStatus.ok) {
      throw HttpException('the server answered ${response.statusCode}');
    }
    await response.timeout(_patience).pipe(file.openWrite());
  } on Exception catch (error) {
    throw BundleException('Cannot download $url ($error). Check `package.url` and the network.');
  } finally {
    client.close(force: true);
  }
}

/// Unpacks [archive] into a new folder beside it.
Directory _unpack(File archive) {
  final folder = Directory('${archive.parent.path}/unpacked')..createSync();
  final name = archive.uri.pathSegments.last;
  final tar = Process.runSync('tar', ['-xmzf', '../$name'], workingDirectory: folder.path);
  if (tar.exitCode != 0) throw BundleException('Cannot unpack ${archive.path}: ${tar.stderr}');
  return folder;
}
