"""Reads with GNU objdump which functions and tables of an x86-64 library refer to which."""

import bisect
import re
import subprocess
from dataclasses import dataclass, field


@dataclass(eq=False)
class Symbol:
    """A function or a variable."""

    name: str
    start: int
    size: int
    is_function: bool
    calls: set["Symbol"] = field(default_factory=set)
    # The functions and variables whose addresses it takes or holds, with the offset of each use.
    uses: set[tuple[int, "Symbol"]] = field(default_factory=set)
    imports: set[str] = field(default_factory=set)
    has_thread_local_data: bool = False

    @property
    def source_name(self) -> str:
        """Without the suffix that the compiler gives to a part or a copy of a function."""
        return self.name.split(".")[0]


# The thread pointer itself and the stack protector's canary, both of which a worker has.
THREAD_POINTER = re.compile(r"%fs:0x(0|28)\b(?!\()")


class Library:
    def __init__(self, path: str) -> None:
        def dump(*flags: str) -> list[str]:
            return subprocess.check_output(["objdump", *flags, path], text=True).splitlines()

        self._read_symbols(dump("--syms"))
        self._read_relocations(dump("--dynamic-reloc"), dump("--dynamic-syms"))
        self._read_code(dump("--disassemble", "--no-show-raw-insn"))

    def named(self, name: str) -> set[Symbol]:
        return {symbol for symbol in self.symbols if symbol.source_name == name}

    def _at(self, address: int) -> Symbol | None:
        symbol = self.symbols[bisect.bisect(self._starts, address) - 1]
        return symbol if symbol.start <= address < symbol.start + symbol.size else None

    def _read_symbols(self, lines: list[str]) -> None:
        found = {}
        for line in lines:
            if match := re.match(r"(\w{16}) .{6}([FO]) \.\S+\s+(\w{16})\s.*?(\S+)$", line):
                start, kind, size, name = match.groups()
                found[int(start, 16)] = Symbol(name, int(start, 16), int(size, 16), kind == "F")
        self._starts = sorted(found)
        self.symbols = [found[start] for start in self._starts]

    def _read_relocations(self, lines: list[str], dynamic_symbols: list[str]) -> None:
        variables = {line.split()[-1] for line in dynamic_symbols if " DO " in line}
        self._imports: dict[int, str] = {}
        self._thread_local: set[int] = set()
        self._pointers: dict[int, Symbol] = {}
        for line in lines:
            if not (match := re.match(r"(\w{16}) R_X86_64_(\w+)\s+(\S+)", line)):
                continue
            place, kind, value = int(match[1], 16), match[2], match[3]
            holder, name = self._at(place), value.split("@")[0]
            if kind == "RELATIVE":
                if target := self._at(int(value.split("+")[1], 16)):
                    self._pointers[place] = target
                    if holder:
                        holder.uses.add((place - holder.start, target))
            elif kind.startswith(("TPOFF", "DTP", "TLS")):
                self._thread_local.add(place)
            elif name not in variables:
                self._imports[place] = name
                if holder:
                    holder.imports.add(name)

    def _read_code(self, lines: list[str]) -> None:
        for line in lines:
            match = re.match(r"\s*(\w+):\t(.*)", line)
            if match and (function := self._at(int(match[1], 16))):
                self._read_instruction(function, match[2])

    def _read_instruction(self, function: Symbol, text: str) -> None:
        if "%fs:" in THREAD_POINTER.sub("", text):
            function.has_thread_local_data = True
        if not (match := re.search(r"(# )?\b([0-9a-f]+) <(.*)>$", text)):
            return
        is_operand, address, label = match[1], int(match[2], 16), match[3]
        if address in self._thread_local:
            function.has_thread_local_data = True
        elif address in self._imports:
            function.imports.add(self._imports[address])
        elif label.endswith("@plt"):
            function.imports.add(label.removesuffix("@plt"))
        elif target := self._at(address) or self._pointers.get(address):
            if is_operand:
                function.uses.add((0, target))
            else:
                function.calls.add(target)
