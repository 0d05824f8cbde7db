"""The compiler's and the linker's complaints, as one error with a cause, a place and a cure."""

import re
from pathlib import Path

from simt.support.errors import SimtError
from simt.target.addresses import STACK_STRIDE
from simt.target.sdk import SDK

_DIAGNOSTIC = re.compile(r"^(.+?):(\d+):(?:\d+:)? (error|fatal error|warning|note): (.*)$", re.MULTILINE)
_DOUBLE_HELPER = re.compile(
    r"__\w*[dt]f\w*|(exp2?|log2?|log10|pow|sqrt|sin|cos|tanh?|floor|ceil|fm(ax|in|a))"
)
_CUDA_NAME = re.compile(r"'(__(global|device|shared)__|__syncthreads|(thread|block)Idx|(block|grid)Dim)'")
_HEAP_FUNCTION = re.compile(r"(m|c|re)alloc|free|operator (new|delete).*")


def compile_error(output: str, source: Path) -> SimtError:
    """The first error, placed at the user's own line even if it arose inside an SDK template."""
    diagnostics = _DIAGNOSTIC.findall(output)
    first = next((i for i, found in enumerate(diagnostics) if found[2].endswith("error")), None)
    if first is None:
        return SimtError(
            f"the compiler failed: {_first_error(output)}",
            str(source),
            "check the -D options, and that the compiler is a clang with the RISC-V target",
        )
    message = diagnostics[first][3]
    places = [diagnostics[first][:2]]
    for file, line, severity, _ in diagnostics[first + 1 :]:
        if severity != "note":
            break
        places.append((file, line))
    own = [place for place in places if not place[0].startswith(("<", str(SDK)))]
    file, line = (own or places)[0]
    place = str(source) if file == "<unknown>" else quote_line(file, line)
    cure = _compile_cure(message)
    if source.suffix == ".s":
        cure += "; for #include and #define, name the file .S"
    return SimtError(f"compile error: {message}", place, cure)


def link_error(output: str, source: Path, script: Path | None) -> SimtError:
    message = _first_error(output)
    if script and not message.startswith(("undefined symbol", "duplicate symbol")):
        cure = "correct the script, or leave out --link-script to use the SDK's"
        return SimtError(f"link error: {message.removeprefix('ld.lld: warning: ')}", str(script), cure)
    if "TLS" in message:
        cure = "use an array indexed by vx_hart_id()"
        return SimtError("link error: thread-local variables are not supported", str(source), cure)
    reference = re.search(r">>> (?:referenced by|defined at) (?:.* \((.+):(\d+)\)|(.+):(\d+))$", output, re.M)
    place = str(source)
    if reference:
        file, line = filter(None, reference.groups())
        if line != "0" and not file.startswith(str(SDK)):
            place = quote_line(file, line)
    return SimtError(f"link error: {message}", place, _link_cure(message))


def _first_error(output: str) -> str:
    found = re.search(r"error: (.*)", output)
    return found[1] if found else output.strip().partition("\n")[0] or "it gave no reason"


def quote_line(file: str, line: str) -> str:
    try:
        text = Path(file).read_text("utf-8", "replace").split("\n")[int(line) - 1].strip()
    except (OSError, IndexError):
        return f"{file}:{line}"
    return f"{file}:{line}:  {text[:160]}"


def _compile_cure(message: str) -> str:
    if message.endswith("file not found"):
        headers = sorted(path.name for path in (SDK / "include").iterdir() if path.is_file())
        return "add its folder with -I; of the standard and Vortex headers, the SDK has " + ", ".join(headers)
    if "static assertion failed" in message:
        return "change the parameters (-D) or the machine (--config, --set) so that the assertion holds"
    if "instruction requires the following" in message:
        return "use only RV32IMF and Zicsr instructions"
    if "stack frame size" in message:
        return f"a thread has {STACK_STRIDE} bytes of stack: make large arrays static, or shared"
    if "return type of 'main'" in message:
        return "declare it `int main`: what it returns is the run's verdict"
    if _CUDA_NAME.search(message):
        return "this is not CUDA: use vx_spawn_tasks_cluster, simt_barrier and SMEM_BASE, from <simt.h>"
    if "unrecognized instruction mnemonic" in message:
        return "check its spelling; vx_tmc and the other SIMT mnemonics need #include <vx_intrinsics.h>"
    if re.search(r"undeclared (library )?function|in namespace 'std'", message):
        return "include its header, or define it: the SDK has only a part of the standard library"
    return "correct the source at that line"


def _link_cure(message: str) -> str:
    symbol = message.removeprefix("undefined symbol: ")
    if symbol == message:
        if message.startswith("duplicate symbol"):
            return "rename it: the SDK or another part of the source defines the same name"
        return "keep to what the SDK's link.ld, under kernels/sdk, lays out, or give --link-script"
    if symbol == "main":
        return "define main(), or a global _start to do without the SDK's start-up code"
    if symbol.startswith(("__atomic_", "__sync_")):
        return "the hardware has no atomics: give each thread its own word, and combine them after a barrier"
    if _DOUBLE_HELPER.fullmatch(symbol):
        return "the hardware has no double arithmetic: use float, constants such as 0.5f, and expf for exp"
    if _HEAP_FUNCTION.fullmatch(symbol):
        return "there is no heap: use a static array, the stack or shared memory"
    return f"define {symbol} in this source, or add the file that does with --source"
