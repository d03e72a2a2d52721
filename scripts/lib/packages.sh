# shellcheck shell=bash
# Installs what is missing on Debian and Ubuntu: through apt with root or passwordless sudo, otherwise by
# unpacking the same packages under .deps/. The caller sets $root to the checkout.

deps=${root:?}/.deps
prefix=$deps/root
triplet=$(uname -m)-linux-gnu

say() { echo "servefit: $*" >&2; }

die() {
  say "$@"
  exit 3
}

os_codename() { sed -n 's/^\(UBUNTU\|VERSION\)_CODENAME=//p' /etc/os-release 2>/dev/null | tail -n 1; }

# Debian 12 is where CI runs, so warnings and style findings are known to be absent only with its tools.
on_reference_system() { [[ $(os_codename) == bookworm ]]; }

# Puts the unpacked programs, and the libraries that they load, in reach of this process.
use_prefix() {
  [[ -d $prefix && :$PATH: != *":$prefix/usr/bin:"* ]] || return 0
  export PATH=$prefix/usr/bin:$PATH
  export LD_LIBRARY_PATH=$prefix/usr/lib/$triplet:$prefix/lib/$triplet${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
}

# is_present PROBE: a program's name, or a header in angle brackets.
is_present() {
  [[ $1 == '<'*'>' ]] || {
    command -v "$1" >/dev/null
    return
  }
  local folder
  for folder in {"$prefix",}/usr/include{,/"$triplet"}; do
    [[ -e $folder/${1:1:-1} ]] && return 0
  done
  return 1
}

install_system_wide() {
  local as_root=()
  [[ -z ${SERVEFIT_LOCAL_DEPS:-} ]] || return 1
  if ((EUID != 0)); then
    sudo -n true 2>/dev/null || return 1
    as_root=(sudo -n)
  fi
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300
    -o Acquire::Retries=3)
  "${apt[@]}" update || true # one broken third-party source must not stop the rest
  "${apt[@]}" install -y --no-install-recommends --no-remove "$@"
}

# An unpacked package's links may point at files that the system has, or by absolute path at unpacked ones.
repair_links() {
  local link target sibling
  while IFS= read -r -d '' link; do
    target=$(readlink "$link")
    [[ $target == /* ]] || target=$(realpath -ms "$(dirname "${link#"$prefix"}")/$target")
    if [[ -e $prefix$target ]]; then
      ln -sfnr "$prefix$target" "$link"
    elif [[ -e $target ]]; then
      ln -sfn "$target" "$link"
      # CMake's package files name a library by its full version, beside the link.
      [[ $link == *.so ]] || continue
      for sibling in "${target%.so*}".so.*; do
        [[ -e $sibling && ! -e ${link%/*}/${sibling##*/} ]] && ln -sfn "$sibling" "${link%/*}/"
      done
    fi
  done < <(find "$prefix" -xtype l -print0)
  # libc.so is a linker script that names an archive by its system path.
  local script=$prefix/usr/lib/$triplet/libc.so
  [[ ! -f $script ]] || sed -i 's|/[^ ]*/libc_nonshared.a|libc_nonshared.a|' "$script"
}

# apt resolves and verifies the packages against the system's own, with its state in a folder of ours.
install_into_prefix() {
  local state=$deps/apt archive
  mkdir -p "$state"/{lists,archives}/partial "$prefix/usr/include/$triplet" \
    "$prefix"/{usr/,}lib/"$triplet" || return 1
  # The system's hooks clean or write system folders, so they are dropped.
  printf '#clear %s;\n' APT::Update::{Pre-Invoke,Post-Invoke,Post-Invoke-Success} >"$state/apt.conf"
  local apt=(apt-get -q -c "$state/apt.conf" -o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state"
    -o Dir::Cache::Archives=archives -o Debug::NoLocking=1 -o Acquire::Retries=3)
  "${apt[@]}" update || true
  "${apt[@]}" install -y --download-only --no-install-recommends "$@" || return 1
  touch "$deps/unfinished"
  for archive in "$state"/archives/*.deb; do
    # The C library must match the system's loader.
    [[ -f $archive && ${archive##*/} != @(libc6|libc-bin)_* && ! -e $archive.unpacked ]] || continue
    dpkg-deb -x "$archive" "$prefix" || return 1
    touch "$archive.unpacked"
  done
  repair_links
  rm "$deps/unfinished"
}

# missing_packages PACKAGE=PROBE...
missing_packages() {
  local need
  for need in "$@"; do
    if [[ -e $deps/unfinished ]] || ! is_present "${need#*=}"; then echo "${need%%=*}"; fi
  done
}

# ensure_packages PACKAGE=PROBE...: installs each package whose probe is absent. Fails if it cannot.
ensure_packages() {
  local missing
  use_prefix
  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]} > 0)) || return 0
  if ! command -v apt-get >/dev/null; then
    say "this system has no apt; install its equivalents of: ${missing[*]}"
    return 1
  fi
  say "installing ${missing[*]}"
  if [[ -e $deps/unfinished ]] || ! install_system_wide "${missing[@]}" >&2 </dev/null; then
    say "unpacking them under $deps, which needs no root"
    mkdir -p "$deps" || return 1
    (flock 8 && install_into_prefix "${missing[@]}") 8>"$deps/lock" >&2 </dev/null || return 1
    use_prefix
  fi
  hash -r
}

# ensure_from_pypi LIST FOLDER: installs a requirements file into a folder of its own, once for each Python.
ensure_from_pypi() {
  local wanted
  use_prefix
  wanted=$(python3 --version && cat "$1") || return 1
  [[ -f $2/pins && $(<"$2/pins") == "$wanted" ]] && return 0
  rm -rf "$2"
  python3 -m pip --version &>/dev/null || ensure_packages python3-pip=pip3 || return 1
  [[ ! -d $prefix/usr/lib/python3/dist-packages ]] || local -x PYTHONPATH=$prefix/usr/lib/python3/dist-packages
  python3 -m pip install --quiet --no-compile --disable-pip-version-check --no-warn-conflicts --target "$2" \
    -r "$1" >&2 </dev/null &&
    echo "$wanted" >"$2/pins"
}
