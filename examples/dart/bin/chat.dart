/// A chat with a model: `dart run bin/chat.dart MODEL.litertlm`, and then one message a line.
///
/// It is written for the C API of LiteRT-LM 0.19 and newer. The few bindings that it needs are
/// written by hand. For the whole API, give the bundle's include/litert_lm.h to ffigen.
@DefaultAsset('package:litert_lm_example/libLiteRtLm.so')
library;

import 'dart:convert';
import 'dart:ffi';
import 'dart:io';

typedef Out = Pointer<Pointer<Void>>;

@Native<Pointer Function()>(symbol: 'litert_lm_get_last_error_message')
external Pointer lastError();

@Native<Int Function(Pointer, Pointer, Pointer, Pointer, Out)>(
  symbol: 'litert_lm_engine_settings_create',
)
external int createSettings(Pointer model, Pointer backend, Pointer vision, Pointer audio, Out out);

@Native<Int Function(Pointer, Out)>(symbol: 'litert_lm_engine_create')
external int createEngine(Pointer settings, Out out);

@Native<Int Function(Out)>(symbol: 'litert_lm_conversation_config_create')
external int createConfig(Out out);

@Native<Int Function(Pointer, Pointer, Out)>(symbol: 'litert_lm_conversation_create')
external int createConversation(Pointer engine, Pointer config, Out out);

@Native<Int Function(Pointer, Pointer, Pointer, Pointer, Out)>(
  symbol: 'litert_lm_conversation_send_message',
)
external int send(Pointer conversation, Pointer message, Pointer context, Pointer more, Out out);

@Native<Int Function(Pointer, Out)>(symbol: 'litert_lm_json_response_get_string')
external int getJson(Pointer response, Out out);

@Native<Void Function(Pointer)>(symbol: 'litert_lm_json_response_delete')
external void deleteResponse(Pointer response);

final libc = DynamicLibrary.process();
final calloc = libc.lookupFunction<Pointer Function(Size, Size), Pointer Function(int, int)>(
  'calloc',
);
final free = libc.lookupFunction<Void Function(Pointer), void Function(Pointer)>('free');
final strlen = libc.lookupFunction<Size Function(Pointer), int Function(Pointer)>('strlen');

Pointer toC(String text) {
  final bytes = utf8.encode(text);
  final pointer = calloc(bytes.length + 1, 1).cast<Uint8>();
  pointer.asTypedList(bytes.length).setAll(0, bytes);
  return pointer;
}

String fromC(Pointer text) =>
    text == nullptr ? '' : utf8.decode(text.cast<Uint8>().asTypedList(strlen(text)));

final Out _out = calloc(1, sizeOf<Pointer>()).cast();

/// What [call] gives through its last argument.
Pointer result(int Function(Out) call) {
  final status = call(_out);
  if (status != 0) throw StateError('status $status: ${fromC(lastError())}');
  return _out.value;
}

void main(List<String> arguments) {
  if (arguments.length != 1) {
    stderr.writeln('usage: chat MODEL.litertlm');
    exit(2);
  }
  // These live as long as the program.
  final (model, cpu, noContext) = (toC(arguments.single), toC('cpu'), toC('{}'));
  final settings = result((out) => createSettings(model, cpu, nullptr, nullptr, out));
  final engine = result((out) => createEngine(settings, out));
  final config = result(createConfig);
  final conversation = result((out) => createConversation(engine, config, out));

  for (String? line; (line = stdin.readLineSync(encoding: utf8)) != null;) {
    final part = {'type': 'text', 'text': line};
    final message = toC(jsonEncode({'role': 'user', 'content': [part]}));
    final response = result((out) => send(conversation, message, noContext, nullptr, out));
    print(jsonDecode(fromC(result((out) => getJson(response, out))))['content'][0]['text']);
    deleteResponse(response);
    free(message);
  }
}
