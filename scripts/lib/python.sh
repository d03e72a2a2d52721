# shellcheck shell=bash
# What the Python package and its tests need. The caller sets $root to the checkout.

# shellcheck source=scripts/lib/build.sh
. "${root:?}/scripts/lib/build.sh"

python_packages=$deps/python-tests
python_options=(-DSERVEFIT_PYTHON=OFF)

# python_headers PYTHON: prints the folder of its Python.h, which Debian and Ubuntu package apart.
python_headers() {
  local folder
  folder=$("$1" -c 'import sysconfig; print(sysconfig.get_path("include"))') || return 1
  if [[ ! -f $folder/Python.h ]]; then
    ensure_packages "lib${folder##*/}-dev=<${folder##*/}/Python.h>" || return 1
    [[ -f $folder/Python.h ]] || folder=$prefix/usr/include/${folder##*/}
  fi
  [[ -f $folder/Python.h ]] && echo "$folder"
}

# Sets $python_options to the CMake options that build the package for this python3.
ensure_python_build() {
  local headers python
  ensure_from_pypi "$root/scripts/lib/python-tests.txt" "$python_packages" || return 1
  headers=$(python_headers python3) || return 1
  python=$(python3 -c 'import sys; print(sys.executable)')
  # shellcheck disable=SC2034 # for the scripts that source this file
  python_options=(-DSERVEFIT_PYTHON=ON "-DPython_EXECUTABLE=$python" "-DPython_INCLUDE_DIR=$headers"
    "-Dpybind11_DIR=$python_packages/pybind11/share/cmake/pybind11")
}

# built_python ARGUMENT...: Python, with the package of build/ and the tests' tools.
built_python() { PYTHONPATH=$root/build/python:$python_packages env -u PYTHONDONTWRITEBYTECODE python3 "$@"; }

# Exports SERVEFIT_CHROMIUM. Only Debian has the browser as a package; Ubuntu's is a snap.
find_chromium() {
  local program
  [[ -z ${SERVEFIT_CHROMIUM:-} ]] || return 0
  if grep -qsx ID=debian /etc/os-release; then ensure_packages chromium=chromium || true; fi
  for program in "$prefix/usr/lib/chromium/chromium" chromium google-chrome; do
    SERVEFIT_CHROMIUM=$(command -v "$program") && export SERVEFIT_CHROMIUM && return 0
  done
  return 1
}
