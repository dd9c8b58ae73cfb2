# What scripts/run, test, lint and pack share: where things are, installing what is missing, and building.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$(realpath -m -- "${SINTER_BUILD_DIR:-$root/build}")
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
# The groups of packages.txt that the script has asked for.
groups=()

say() { echo "${0##*/}: $*" >&2; }

fail() {
  say "$@"
  exit 1
}

is_debian_12() {
  grep -qsx ID=debian /etc/os-release && grep -qsx VERSION_CODENAME=bookworm /etc/os-release
}

# Prints the package and the description from each line of packages.txt that is in one of the groups.
requirements() {
  local group rest
  while read -r group rest; do
    if [[ " ${groups[*]} " == *" $group "* ]]; then echo "$rest"; fi
  done <"$root/scripts/packages.txt"
}

# fail_with_requirements REASON: where nothing could be installed, also says what to install.
fail_with_requirements() {
  if ! is_debian_12; then
    say "packages are installed automatically only on Debian 12. Here, install these (Debian's names on the left):"
    requirements | sed 's/^/  /' >&2
  fi
  fail "$@"
}

install_missing_packages() {
  local package missing=() as_root=()
  while read -r package _; do
    dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed || missing+=("$package")
  done < <(requirements)
  ((${#missing[@]} > 0)) || return 0

  local install=(apt-get install -y --no-install-recommends "${missing[@]}")
  if (($(id -u) != 0)); then
    command -v sudo >/dev/null || fail "there is no sudo. As root, run: apt-get update && ${install[*]}"
    as_root=(sudo)
  fi
  say "installing ${missing[*]}"
  "${as_root[@]}" apt-get update || say "apt-get update failed; trying the package lists that are there"
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive "${install[@]}" ||
    fail "could not run: ${install[*]}"$'\n'"LLVM 22 needs bookworm-security among apt's sources."
}

# require GROUP...: installs what is missing on Debian 12. Elsewhere, the step that misses something reports it.
require() {
  groups=("$@")
  if is_debian_12; then install_missing_packages; fi
}

require_commands() {
  local name
  for name in "$@"; do
    command -v "$name" >/dev/null || fail_with_requirements "$name is not on PATH"
  done
}

# configure [CMAKE_OPTION...]: an existing build tree keeps its generator, its compiler and its other options.
configure() {
  local first_time=()
  require_commands cmake
  if [[ ! -f $build/CMakeCache.txt ]]; then
    require_commands ninja
    first_time=(-G Ninja -DSINTER_BUILD_TESTS=OFF)
    if [[ -z ${CXX-} ]] && command -v clang++-22 >/dev/null; then
      first_time+=(-DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22)
    fi
  fi
  cmake -S "$root" -B "$build" --log-level=WARNING "${first_time[@]}" "$@" >&2 ||
    fail_with_requirements "CMake could not configure $build; its reason is above"
}

# compile TARGET...
compile() {
  cmake --build "$build" --parallel "$jobs" --target "$@" >&2
}
