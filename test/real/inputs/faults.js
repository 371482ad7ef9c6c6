// Recovers from WebAssembly's accesses out of bounds, which Node finds by faults. Given an add-on,
// it then crashes there.

// (module (memory 1) (func (export "f") (param i32) (result i32) (i32.load (local.get 0))))
const code = Buffer.from(
  "0061736d0100000001060160017f017f030201000503010001070501016600000a0901070020002802000b",
  "hex",
);
const load = new WebAssembly.Instance(new WebAssembly.Module(code)).exports.f;
let caught = 0;
for (let i = 0; i < 100; i++) {
  try {
    load(1 << 20);
  } catch (error) {
    caught += error instanceof WebAssembly.RuntimeError;
  }
}
require("fs").writeSync(1, `recovered ${caught}\n`);
if (process.argv[2]) process.dlopen({ exports: {} }, process.argv[2]);
