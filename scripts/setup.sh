# shellcheck shell=bash
# Sourced by the scripts beside it: installs what they need and builds. Never changes directory.

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
build=$root/build
conda_prefix=$build/conda
venv=$build/venv

has() { command -v "$1" >/dev/null; }

# Compiler and libraries come all from the system or all from the environment, never mixed.
use_conda_if_created() {
  [[ -e $conda_prefix/complete ]] || return 0
  export PATH=$conda_prefix/bin:$PATH CMAKE_PREFIX_PATH=$conda_prefix CXX=$conda_prefix/bin/c++
  export CPLUS_INCLUDE_PATH=$conda_prefix/include
  cmake_options=(--no-warn-unused-cli -DCMAKE_DISABLE_FIND_PACKAGE_SimGrid=ON)
}

# Prints those of the headers that the compiler finds.
found_headers() {
  local header
  for header; do
    printf '#if __has_include(<%s>)\n"%s"\n#endif\n' "$header" "$header"
  done | "${CXX:-c++}" -x c++ -E -P - 2>/dev/null || true
}

# find_missing SCRIPT...: sets missing_required and missing_optional, as Debian names them, and
# conda_names, for all that these scripts need.
find_missing() {
  local rows=() headers=() found row script need kind sign debian conda
  while read -r script need kind sign debian conda _; do
    [[ -n $script && " $* " == *" $script "* ]] || continue
    rows+=("$need $kind $sign $debian $conda")
    if [[ $kind == header ]]; then headers+=("$sign"); fi
  done <"$root/scripts/packages.txt"
  found=$(found_headers "${headers[@]}")

  missing_required=() missing_optional=() conda_names=()
  for row in "${rows[@]}"; do
    read -r need kind sign debian conda <<<"$row"
    conda_names+=(${conda:+"$conda"})
    case $kind in
      program) has "$sign" ;;
      header) [[ $found == *"\"$sign\""* ]] ;;
      file) [[ -e $sign ]] ;;
      module) python3 -c "import $sign" 2>/dev/null ;;
    esac && continue
    if [[ $need == required ]]; then
      missing_required+=("$debian")
    else
      missing_optional+=("$debian")
    fi
  done
}

# Sets as_root to the words that run a command as root. Asks for a password only if it must.
can_use_apt() {
  has apt-get && [[ ! -e $conda_prefix/complete ]] || return 1
  as_root=()
  [[ $(id -u) != 0 ]] || return 0
  as_root=(sudo)
  has sudo || return 1
  sudo -n true 2>/dev/null || { ((${#missing_required[@]})) && sudo true; }
}

install_with_apt() {
  echo "stepsim: installing $* with apt"
  # One dead source in the user's list fails the update, but not the installation.
  "${as_root[@]}" apt-get update -qq || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "$@"
}

install_with_conda() {
  local program=$1 verb=install
  echo "stepsim: installing ${conda_names[*]} from conda-forge into $conda_prefix"
  if [[ ! -e $conda_prefix/complete ]]; then
    verb=create
    # Half an environment, and CMake's memory of another compiler.
    rm -rf "$conda_prefix" "$build"/{CMakeCache.txt,build.ninja,Makefile} "$build"-{lint,frameworks}
  fi
  "$program" "$verb" -y -q -p "$conda_prefix" --override-channels -c conda-forge "${conda_names[@]}"
  touch "$conda_prefix/complete"
  use_conda_if_created
}

install_packages() {
  use_conda_if_created
  find_missing "$@"
  local missing=("${missing_required[@]}" "${missing_optional[@]}")
  if ((${#missing[@]})) && can_use_apt; then
    install_with_apt "${missing[@]}" || ((${#missing_required[@]} == 0))
  elif ((${#missing_required[@]} == 0)); then
    return
  elif has micromamba; then
    install_with_conda micromamba
  elif has conda; then
    install_with_conda conda
  else
    echo "stepsim: install these (Debian's names), or put micromamba or conda on the PATH:" \
      "${missing_required[*]}"
    exit 1
  fi
}

pip_install() {
  PIP_ROOT_USER_ACTION=ignore "$venv/bin/python" -m pip install -q --no-compile \
    --disable-pip-version-check "$@"
}

# install_python_tools NAME: scripts/requirements-NAME.txt, into the virtual environment.
install_python_tools() {
  local wanted=$root/scripts/requirements-$1.txt installed=$venv/requirements-$1.txt
  "$venv/bin/python" -c "import pip" 2>/dev/null || python3 -m venv --clear "$venv"
  [[ -e $installed && $(<"$installed") == "$(<"$wanted")" ]] && return
  pip_install -r "$wanted"
  cp "$wanted" "$installed"
}

configure() {
  CMAKE_GENERATOR=Ninja cmake -S "$root" -B "$build" "${cmake_options[@]}" "$@"
}

# Silent when nothing is stale.
compile() {
  cmake --build "$@" | {
    grep --line-buffered -v -e 'Re-checking globbed directories' -e 'no work to do' || true
  }
}

# Builds everything, with the Python package for the environment that runs the tests.
build_tests() {
  install_packages stepsim test
  install_python_tools test
  configure --log-level=WARNING -DSTEPSIM_TESTS=ON -DSTEPSIM_PYTHON=ON \
    -DPython_EXECUTABLE="$venv/bin/python"
  compile "$build"
}

# Runs a command with the build folder to itself. The caller's input and output stay untouched.
exclusively() {
  mkdir -p "$build"
  {
    flock 9
    "$@"
  } 9>"$build/.lock" </dev/null >&2
}

cmake_options=()
