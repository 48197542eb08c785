# Sourced by the scripts here: moves to the repository's root and enters its virtual environment.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
export ORT_DISABLE_TELEMETRY=1 PIP_DISABLE_PIP_VERSION_CHECK=1

# Installs those of the Debian packages that are missing. Anyone but root is left to do it.
install_system_packages() {
    if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null &&
        [ "$(dpkg-query -Wf '${db:Status-Status}\n' "$@" 2>/dev/null | grep -cx installed)" -lt $# ]; then
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@" >/dev/null
    fi
}

# Builds pyov in place, with the extras named in $1. Only what changed is compiled again.
install_pyov() {
    install_system_packages build-essential libexpat1-dev
    echo "Installing pyov[$1] in $VIRTUAL_ENV; the first build takes a minute or two" >&2
    pip install -q -e ".[$1]"
}

# The peer that tests compare with, without its dependency that sends telemetry.
install_openvino() {
    pip install -q --no-deps openvino
}

venv=${PYOV_VENV:-.venv}
[ -x "$venv/bin/pip" ] || python3 -m venv "$venv"
. "$venv/bin/activate"
