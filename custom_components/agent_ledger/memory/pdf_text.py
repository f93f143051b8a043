"""A program: a PDF on standard input, its text on standard output.

It runs in a process of its own, so a PDF that takes minutes or gigabytes to parse
cannot hold up Home Assistant.
"""

import io
import resource
import sys

ENCRYPTED = 3

if __name__ == "__main__":
    import pypdf

    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))
    reader = pypdf.PdfReader(io.BytesIO(sys.stdin.buffer.read()))
    # Many manuals are locked against editing only, and open without a password.
    if reader.is_encrypted and not reader.decrypt(""):
        sys.exit(ENCRYPTED)
    for page in reader.pages:
        sys.stdout.buffer.write(f"{page.extract_text()}\n\n".encode(errors="replace"))
