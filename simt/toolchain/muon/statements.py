"""Assembly text as a flat list of labels, directives and instructions."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path

from simt.support.errors import SimtError
from simt.toolchain.muon.encoding import split_head
from simt.toolchain.places import AssemblyLine, written_lines

NOT_INSTRUCTION = re.compile(r"\.(?!insn\b)|.*:$|[\w.$\\@()]+\s*=", re.IGNORECASE)

_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*"|'\\?.'|/\*.*?(?:\*/|$)|(?:#|//).*|;|[^"'/#;]+|.""")
_LABEL = re.compile(r'(?:[\w.$\\@()]+|"[^"]*")\s*:\s*')
_INCLUDE = re.compile(r'\.include\s+"([^"\\]*)"', re.IGNORECASE)
_MACRO_LANGUAGE = re.compile(
    r"\.(macro|endm|endmacro|exitm|purgem|(no)?altmacro|rept?|irpc?|endr|if\w*|else(if)?|endif)\b(?![.$:])",
    re.IGNORECASE,
)
_QUOTE = "\x01"  # stands for " in a printed string


def statements(
    lines: Iterable[AssemblyLine], folders: Sequence[Path], outer: Sequence[Path] = ()
) -> Iterator[AssemblyLine]:
    """Without comments, each label by itself, and with the text of each file that .include names."""
    is_in_comment = False
    for line, place in lines:
        parts = [""]
        for token in _TOKEN.findall("/*" + line if is_in_comment else line):
            is_in_comment = token.startswith("/*") and not token[2:].endswith("*/")
            if token == ";":
                parts.append("")
            else:
                parts[-1] += " " if token.startswith(("#", "//", "/*")) else token
        for text in map(str.strip, parts):
            while label := _LABEL.match(text):
                yield AssemblyLine(label[0].rstrip(), place)
                text = text[label.end() :]
            if included := _INCLUDE.fullmatch(text):
                found = [folder / included[1] for folder in folders if (folder / included[1]).is_file()]
                if not found:
                    yield AssemblyLine(f".error \"'{included[1]}' file not found\"", place)
                elif found[0] in outer:
                    yield AssemblyLine(f".error \"'{included[1]}' includes itself\"", place)
                else:
                    inner = written_lines(as_text(found[0].read_bytes()), found[0])
                    yield from statements(inner, folders, [*outer, found[0]])
            elif text:
                yield AssemblyLine(text, place)


def as_text(content: bytes) -> str:
    """Bytes that are not UTF-8, as in a string, come back unchanged when this is encoded."""
    return content.decode("utf-8-sig", "surrogateescape")


def expanded(
    lines: Sequence[AssemblyLine], mnemonics: Collection[str], run: Callable[[list[AssemblyLine]], str]
) -> list[AssemblyLine]:
    """With macros, repeats and conditions carried out, by clang: `run` assembles and gives what is printed.

    Each statement is printed as it is reached, and each instruction only takes its room. The statements of a
    macro take the place of its call.
    """
    if not any(_MACRO_LANGUAGE.match(line.text) for line in lines):
        return list(lines)
    macros = {
        split_head(rest.replace(",", " "))[0]
        for head, rest in (split_head(line.text) for line in lines)
        if head.lower() == ".macro"
    }
    first = lines[0].place
    trial = [
        AssemblyLine(f".macro {name} rest:vararg; .8byte 0; .endm", first) for name in {*mnemonics} - macros
    ]
    depth = 0
    for number, (text, place) in enumerate(lines):
        head = split_head(text)[0].lower()
        if _MACRO_LANGUAGE.match(text):
            depth += (head == ".macro") - (head in (".endm", ".endmacro"))
        else:
            printed = text.replace('\\"', "\\042").replace('"', _QUOTE)
            trial.append(AssemblyLine(f'.print "{"" if depth else number}{_QUOTE}{printed} "', place))
            # What a macro's argument will spell is not known yet.
            if not (NOT_INSTRUCTION.match(text) or "\\" in head or split_head(text)[0] in macros):
                text = ".8byte 0"
        trial.append(AssemblyLine(text, place))
    flat, place = [], first
    for output in run(trial).split("\n"):
        origin, is_statement, text = output.partition(_QUOTE)
        place = lines[int(origin)].place if origin.isdecimal() and is_statement else place
        for each in statements([AssemblyLine(text.replace(_QUOTE, '"'), place)], ()):
            if _MACRO_LANGUAGE.match(each.text) or each.text.lower().startswith(".include"):
                cause = f"`{each.text}` comes from a macro's argument, which simt cannot follow"
                raise SimtError(cause, str(place), "write it out")
            if split_head(each.text)[0] not in macros:
                flat.append(each)
    return flat
