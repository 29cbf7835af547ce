// protobufjs as the generated codecs see it. Its 64-bit integers decode to `Long` unless the
// global `util.Long` is unset, which would change them for a host application too. This private
// view decodes them to numbers instead, and leaves the library as it is.
import protobuf from 'protobufjs/minimal.js';

class NumberReader extends protobuf.BufferReader {
  static create(bytes) {
    return new NumberReader(
      Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length),
    );
  }

  static recursionLimit = protobuf.Reader.recursionLimit;

  int64() {
    const value = super.int64();
    return typeof value === 'number' ? value : value.toNumber();
  }
}

export default {
  Reader: NumberReader,
  Writer: protobuf.Writer,
  util: Object.create(protobuf.util, { Long: { value: undefined } }),
  roots: {},
};
