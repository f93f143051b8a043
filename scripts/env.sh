# Sourced by the other scripts: puts uv and a Python that Home Assistant accepts
# within reach, and moves to the project's root. What it installs goes in .tools/.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

tools="$PWD/.tools"
wanted=">=3.14.2,<3.15"
export PATH="$PATH:$tools/uv/bin"
export UV_SYSTEM_CERTS=1

if ! uv --version >/dev/null 2>&1; then
  echo "Installing uv" >&2
  python3 -m pip install --quiet --target "$tools/uv" uv
fi

if [ ! -x "$tools/python/bin/python" ] && ! uv python find --system "$wanted" >/dev/null 2>&1; then
  echo "Installing Python 3.14" >&2
  if ! uv python install --no-bin "$wanted" 2>/dev/null; then
    if ! command -v micromamba >/dev/null; then
      echo "uv cannot download Python. Install Python $wanted or micromamba, then try again." >&2
      exit 1
    fi
    micromamba create --quiet --yes --prefix "$tools/python" --channel conda-forge "python$wanted"
  fi
fi
if [ -x "$tools/python/bin/python" ]; then
  export UV_PYTHON="$tools/python/bin/python"
fi
