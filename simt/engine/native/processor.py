"""The processor of this computer, for which the engine is compiled."""

from typing import Any

import llvmlite.binding as llvm


def host_features() -> str:
    try:
        return str(llvm.get_host_cpu_features().flatten())
    except RuntimeError:  # LLVM cannot read them on every platform
        return ""


def target_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    is_x86 = target.name.startswith("x86")
    return target.create_target_machine(
        cpu=llvm.get_host_cpu_name(),
        # LLVM would clear the vector registers at every call, for the sake of SSE code. The engine has none.
        features=host_features() + (",-vzeroupper" if is_x86 else ""),
        opt=2,
        reloc="static" if is_x86 else "default",
        codemodel="jitdefault",
        jit=True,
    )
